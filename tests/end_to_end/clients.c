#include "tests/support/cpu.h"

void add_clients(SRunner *runner)
{
	new_suite(runner, "clients");
}

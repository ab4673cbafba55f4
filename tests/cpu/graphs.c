#include "tests/support/cpu.h"

void add_graphs(SRunner *runner)
{
	new_suite(runner, "graphs");
}

#include "tests/support/cpu.h"

void add_sampling(SRunner *runner)
{
	new_suite(runner, "sampling");
}

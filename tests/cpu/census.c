#include "tests/support/cpu.h"

void add_census(SRunner *runner)
{
	new_suite(runner, "census");
}

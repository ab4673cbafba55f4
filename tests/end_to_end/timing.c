#include "tests/support/support.h"

void add_timing(SRunner *runner)
{
	new_suite(runner, "timing");
}

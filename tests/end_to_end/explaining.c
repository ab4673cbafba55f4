#include "tests/support/support.h"

void add_explaining(SRunner *runner)
{
	new_suite(runner, "explaining");
}

#include "tests/support/support.h"

void add_slowdowns(SRunner *runner)
{
	new_suite(runner, "slowdowns");
}

#include "tests/support/support.h"

void add_conditions(SRunner *runner)
{
	new_suite(runner, "conditions");
}

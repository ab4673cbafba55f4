#include "tests/support/support.h"

void add_hazards(SRunner *runner)
{
	new_suite(runner, "hazards");
}

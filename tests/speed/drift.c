#include "tests/support/support.h"

void add_drift(SRunner *runner)
{
	new_suite(runner, "drift");
}

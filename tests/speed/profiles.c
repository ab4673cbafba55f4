#include "tests/support/support.h"

void add_profiles(SRunner *runner)
{
	new_suite(runner, "profiles");
}

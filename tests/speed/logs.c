#include "tests/support/support.h"

void add_logs(SRunner *runner)
{
	new_suite(runner, "logs");
}

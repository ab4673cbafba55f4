#include "tests/support/cpu.h"

void add_async_copies(SRunner *runner)
{
	new_suite(runner, "async_copies");
}

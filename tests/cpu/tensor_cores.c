#include "tests/support/cpu.h"

void add_tensor_cores(SRunner *runner)
{
	new_suite(runner, "tensor_cores");
}

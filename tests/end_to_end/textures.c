#include "tests/support/cpu.h"

void add_textures(SRunner *runner)
{
	new_suite(runner, "textures");
}

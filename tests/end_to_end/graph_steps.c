#include "tests/support/cpu.h"

void add_graph_steps(SRunner *runner)
{
	new_suite(runner, "graph_steps");
}

#include "tests/support/support.h"

void add_stream_races(SRunner *runner)
{
	new_suite(runner, "stream_races");
}

/* A rules file, and what it then allows a step. */
#include "tests/fuzz/fuzz.h"

#include "compare/rules.h"
#include "trace/region.h"

#include <assert.h>

static void apply(struct rk_rules *rules)
{
	static const char *const symbols[] = {"softmax", "_Z5scaleIfEvPT_i", "aten::mm"};

	for (size_t step = 0; step < RK_COUNT(symbols); step++) {
		struct rk_event event = {.name = symbols[step], .step = step};
		struct rk_region region = {.name = "param1", .dtype = RK_F32, .count = 6};

		rk_is_ignored(rules, NULL, &event);
		rk_allowance_for(rules, step, event.name, &region);
		assert(rk_region_size(&region) == 24);
	}
}

void fuzz_rules(const uint8_t *data, size_t size)
{
	struct rk_rules rules = {0};
	struct rk_error err = {""};

	if (rk_read_rules(&rules, fuzz_file(data, size), &err) == 0)
		apply(&rules);
	else
		assert(err.message[0]);
	rk_rules_free(&rules);
}

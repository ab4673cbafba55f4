/* What the user allows: for the whole run, or by step and buffer. doc/rules.md has the file's form.
 */
#ifndef RK_COMPARE_RULES_H
#define RK_COMPARE_RULES_H

#include "compare/compare.h"

struct rk_rule {
	unsigned line;
	const char *step; /* a glob */
	uint64_t first_step;
	uint64_t end_step;
	const char *buffer; /* a glob; NULL for all */
	bool sets_tolerance;
	struct rk_tolerance tolerance;
	enum rk_dtype dtype;
	bool sets_ignore;
	bool ignore;
	bool was_used;
};

/* A zeroed one is automatic, and leaves nothing out. Where rules disagree, the later one holds. */
struct rk_rules {
	struct rk_tolerance tolerance;
	RK_VEC(const char *) ignored; /* the globs of --ignore */
	const char *path;
	RK_VEC(struct rk_rule) list;
	struct rk_map fits; /* by rule and kernel */
	struct rk_arena arena;
};

/* rules_file.c */

int rk_read_rules(struct rk_rules *rules, const char *path, struct rk_error *err);

/* rules.c */

bool rk_is_ignored(struct rk_rules *rules, struct rk_trace *trace, const struct rk_event *event);
/* Retypes the region where a rule says so. `step` and `symbol` are the reference's. */
struct rk_allowance rk_allowance_for(struct rk_rules *rules, uint64_t step, const char *symbol,
				     struct rk_region *region);
/* Adds what `record --runs` has measured for a region of the reference. */
void rk_allow_noise(struct rk_allowance *allowance, const struct rk_noise *noise,
		    const struct rk_region *region);
void rk_rules_free(struct rk_rules *rules);

#endif

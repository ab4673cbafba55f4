#include "speed/split.h"

#include <math.h>
#include <stdio.h>

/* Amounts of work that are within this factor are the same. */
#define SAME_WORK 1.03
/* More work accounts for the time, unless each unit of it also takes so many times longer. */
#define SAME_SPEED 1.25
#define LEAST_SHARE 0.01

static double growth(double before, double after)
{
	return before > 0 ? after / before : 1;
}

static double work_growth(const struct rk_shift *s)
{
	return s->before.work > 0 && s->after.work > 0
		       ? s->after.work / s->before.work
		       : growth(s->before.launches, s->after.launches);
}

/* The same threads in more launches are more work too. */
static enum rk_reason reason_for(const struct rk_shift *s)
{
	double work = fmax(work_growth(s), growth(s->before.launches, s->after.launches));

	if (!rk_is_work(&s->before))
		return RK_NO_WORK;
	if (s->before.launches == 0 || s->after.launches == 0)
		return s->after.launches > 0 ? RK_ONLY_AFTER : RK_ONLY_BEFORE;
	if (work > SAME_WORK)
		return growth(s->before.own_seconds, s->after.own_seconds) > SAME_SPEED * work
			       ? RK_MORE_AND_SLOWER
			       : RK_MORE_WORK;
	if (work_growth(s) < 1 / SAME_WORK)
		return RK_LESS_WORK;
	return s->before.shapes == s->after.shapes ? RK_SAME_WORK : RK_OTHER_SHAPES;
}

static struct rk_hash key_of(const struct rk_part *part)
{
	struct rk_hash key = rk_hash_text(part->name);

	key.high += part->kind;
	return key;
}

static struct rk_part absence(const struct rk_part *part, const struct rk_budget *from)
{
	return (struct rk_part){part->kind, part->name, .seconds.batches = from->seconds.batches};
}

static bool pair_parts(struct rk_split *split, const struct rk_budget *before,
		       const struct rk_budget *after)
{
	struct rk_map places = {0};
	bool ok = true;

	RK_EACH(part, &before->parts)
		ok = ok &&
		     rk_vec_push(&split->shifts, (struct rk_shift){*part, absence(part, after)}) &&
		     rk_map_put(&places, key_of(part), split->shifts.count);
	RK_EACH(part, &after->parts) {
		uint64_t place = ok ? rk_map_get(&places, key_of(part)) : 0;

		if (place)
			split->shifts.items[place - 1].after = *part;
		else
			ok = ok && rk_vec_push(&split->shifts,
					       (struct rk_shift){absence(part, before), *part});
	}
	rk_map_free(&places);
	return ok;
}

static int shift_order(const void *a, const void *b)
{
	const struct rk_shift *x = a;
	const struct rk_shift *y = b;

	return x->lost.value == y->lost.value ? strcmp(x->before.name, y->before.name)
					      : RK_ORDER(y->lost.value, x->lost.value);
}

bool rk_split_difference(struct rk_split *split, const struct rk_budget *before,
			 const struct rk_budget *after)
{
	*split = (struct rk_split){rk_estimate_growth(before->seconds, after->seconds)};
	if (!pair_parts(split, before, after))
		return false;
	RK_EACH(shift, &split->shifts) {
		shift->lost = rk_estimate_growth(shift->before.seconds, shift->after.seconds);
		shift->reason = reason_for(shift);
	}
	rk_vec_sort(&split->shifts, shift_order);
	return true;
}

bool rk_is_culprit(const struct rk_shift *shift, const struct rk_budget *before)
{
	return shift->lost.value > LEAST_SHARE * before->seconds.value &&
	       (shift->lost.low > 0 || isinf(shift->lost.low));
}

const char *rk_reason_name(enum rk_reason reason)
{
	static const char *const names[] = {
		[RK_SAME_WORK] = "same-work",
		[RK_MORE_WORK] = "more-work",
		[RK_MORE_AND_SLOWER] = "more-work-and-slower",
		[RK_LESS_WORK] = "less-work",
		[RK_OTHER_SHAPES] = "other-shapes",
		[RK_ONLY_AFTER] = "new-work",
		[RK_ONLY_BEFORE] = "dropped-work",
		[RK_NO_WORK] = "idle",
	};

	return names[reason];
}

static struct rk_label amount_label(const struct rk_shift *s)
{
	static const char *const units[] = {"threads", "kernels", "bytes", "elements"};
	double launches = growth(s->before.launches, s->after.launches);
	struct rk_label label;

	if (fabs(log(work_growth(s) / launches)) > log(SAME_WORK) &&
	    fabs(log(work_growth(s))) > log(SAME_WORK))
		snprintf(label.text, sizeof label.text, "%.3g times the %s", work_growth(s),
			 units[s->before.kind]);
	else
		snprintf(label.text, sizeof label.text, "%.3g times the %s", launches,
			 s->before.kind <= RK_PART_GRAPH ? "launches" : "calls");
	return label;
}

static struct rk_line idle_line(enum rk_part_kind kind)
{
	if (kind == RK_PART_WAITING)
		return (struct rk_line){"blocked, while none of its work runs"};
	if (kind == RK_PART_HOST)
		return (struct rk_line){"between its pieces of work"};
	return (struct rk_line){""};
}

static struct rk_line time_line(const char *work, const struct rk_shift *s)
{
	double ratio = growth(s->before.own_seconds, s->after.own_seconds);
	struct rk_line line;

	if (round(100 * ratio) == 100)
		snprintf(line.text, sizeof line.text, "%s, in the same time", work);
	else
		snprintf(line.text, sizeof line.text, "%s takes %.2f times as long", work, ratio);
	return line;
}

static struct rk_line amount_line(const struct rk_shift *s)
{
	struct rk_line line;

	snprintf(line.text, sizeof line.text, "%s work: %s%s",
		 s->reason == RK_LESS_WORK ? "less" : "more", amount_label(s).text,
		 s->reason == RK_MORE_AND_SLOWER ? ", and each is slower" : "");
	return line;
}

struct rk_line rk_reason_line(const struct rk_shift *s)
{
	switch (s->reason) {
	case RK_SAME_WORK:
		return time_line("the same work", s);
	case RK_OTHER_SHAPES:
		return time_line("as much work in other shapes", s);
	case RK_ONLY_AFTER:
		return (struct rk_line){"more work: it is new"};
	case RK_ONLY_BEFORE:
		return (struct rk_line){"less work: it is gone"};
	case RK_NO_WORK:
		return idle_line(s->before.kind);
	default:
		return amount_line(s);
	}
}

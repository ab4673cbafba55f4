#include "explain/inquiry.h"

#include <stdio.h>

static bool is_repeat(const struct rk_cause *a, const struct rk_cause *b)
{
	return rk_streq(a->cause, b->cause) && a->name == b->name &&
	       a->site.place.source == b->site.place.source;
}

void rk_enter_cause(struct rk_inquiry *q, const struct rk_cause *found)
{
	struct rk_verdict *verdict = q->verdict;

	if (q->is_deaf)
		return;
	q->findings++;
	RK_EACH(known, &verdict->causes) {
		if (is_repeat(known, found)) {
			known->count += known->step != found->step;
			return;
		}
	}
	verdict->failed |= !rk_vec_push(&verdict->causes, *found);
}

struct rk_cause rk_word_cause(struct rk_inquiry *q, const char *cause, uint64_t step,
			      const char *name, const char *format, va_list args)
{
	struct rk_verdict *verdict = q->verdict;
	char evidence[2 * RK_MESSAGE_SIZE];

	vsnprintf(evidence, sizeof evidence, format, args);
	return (struct rk_cause){cause,
				 step,
				 rk_verdict_text(verdict, name),
				 rk_verdict_text(verdict, evidence),
				 1,
				 verdict->role,
				 rk_site_of(verdict, step)};
}

void rk_name_cause(struct rk_inquiry *q, const char *cause, uint64_t step, const char *name,
		   const char *format, ...)
{
	struct rk_cause found;
	va_list args;

	va_start(args, format);
	found = rk_word_cause(q, cause, step, name, format, args);
	va_end(args);
	rk_enter_cause(q, &found);
}

bool rk_has_cause(const struct rk_inquiry *q, const char *cause, const char *name)
{
	RK_EACH(known, &q->verdict->causes)
		if (rk_streq(known->cause, cause) && rk_streq(known->name, name))
			return true;
	return false;
}

void rk_note_attempt(struct rk_inquiry *q, const char *format, ...)
{
	struct rk_verdict *verdict = q->verdict;
	struct rk_error words;
	const char *text;
	va_list args;

	va_start(args, format);
	vsnprintf(words.message, sizeof words.message, format, args);
	va_end(args);
	text = rk_verdict_text(verdict, words.message);
	RK_EACH(known, &verdict->attempts)
		if (*known == text)
			return;
	verdict->failed |= !rk_vec_push(&verdict->attempts, text);
}

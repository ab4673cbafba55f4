#include "explain/inquiry.h"

#include <stdio.h>

/* The finding that this one repeats, or NULL. */
static struct rk_cause *earlier_like(struct rk_verdict *verdict, const struct rk_cause *found)
{
	RK_EACH(known, &verdict->causes)
		if (rk_streq(known->cause, found->cause) && known->name == found->name &&
		    known->site.place.source == found->site.place.source)
			return known;
	return NULL;
}

void rk_enter_cause(struct rk_inquiry *q, const struct rk_cause *found)
{
	struct rk_cause *known = earlier_like(q->verdict, found);

	if (q->is_deaf)
		return;
	q->findings++;
	if (known)
		known->count += known->step != found->step;
	else
		q->verdict->failed |= !rk_vec_push(&q->verdict->causes, *found);
}

/* The verdict keeps each text for good, so it gets none that will not be shown. */
struct rk_cause rk_word_cause(struct rk_inquiry *q, const char *cause, uint64_t step,
			      const char *name, const char *format, va_list args)
{
	struct rk_verdict *verdict = q->verdict;
	struct rk_cause found = {
		.cause = cause,
		.step = step,
		.name = rk_verdict_text(verdict, name),
		.evidence = "",
		.count = 1,
		.role = verdict->role,
		.site = rk_site_of(verdict, step),
	};
	char evidence[2 * RK_MESSAGE_SIZE];

	if (q->is_deaf || earlier_like(verdict, &found))
		return found;
	vsnprintf(evidence, sizeof evidence, format, args);
	found.evidence = rk_verdict_text(verdict, evidence);
	return found;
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

#include "compare/context.h"

#include <ctype.h>

#define ESCAPE 0x1b
#define MAX_QUOTE 200

/* A sequence ends with the first letter, or one of a few signs, after its opening bracket. */
static size_t sequence_end(struct rk_bytes line, size_t at)
{
	if (++at < line.size && line.data[at] == '[')
		while (++at < line.size && line.data[at] < '@')
			continue;
	return at;
}

struct rk_error rk_plain_line(struct rk_bytes line)
{
	struct rk_error plain = {""};
	size_t length = 0;

	for (size_t at = 0; at < line.size && length < MAX_QUOTE; at++) {
		uint8_t byte = line.data[at];

		if (byte == ESCAPE)
			at = sequence_end(line, at);
		/* The second is a control code in UTF-8. */
		else if (iscntrl(byte) ||
			 (byte == 0xc2 && at + 1 < line.size && line.data[at + 1] < 0xa0))
			plain.message[length++] = ' ';
		else if (at == 0 || line.data[at - 1] != 0xc2 || byte >= 0xa0)
			plain.message[length++] = (char)byte;
	}
	while (length && plain.message[length - 1] == ' ')
		length--;
	plain.message[length] = '\0';
	return plain;
}

struct rk_error rk_plain_text(const char *text)
{
	return rk_plain_line((struct rk_bytes){(const uint8_t *)text, strlen(text)});
}

int rk_quote_output(struct rk_verdict *verdict, struct rk_trace *trace, struct rk_error *err)
{
	struct rk_journal journal = {0};
	int rc;

	if (!verdict->diverged || !rk_is_same_role(verdict->first.role, verdict->role))
		return 0;
	rc = rk_trace_journal(&journal, trace, RK_ENTRY_OUTPUT, err);
	for (size_t i = journal.entries.count; i-- > 0 && !verdict->first.output;) {
		const struct rk_entry *entry = &journal.entries.items[i];

		if (entry->time < verdict->first.time && rk_plain_line(entry->data).message[0])
			verdict->first.output =
				rk_verdict_text(verdict, rk_plain_line(entry->data).message);
	}
	rk_journal_free(&journal);
	return rc;
}

void rk_mention_unused_rules(struct rk_verdict *verdict, const struct rk_rules *rules)
{
	RK_EACH(rule, &rules->list)
		if (!rule->was_used)
			rk_remark(verdict, RK_REMARK_NOTE, 0, "",
				  "the rule at line %u of %s fits no step and buffer that was "
				  "compared",
				  rule->line, rules->path);
}

void rk_mention_selection(struct rk_verdict *verdict, const struct rk_trace *trace)
{
	if (rk_trace_is_selection(trace))
		rk_remark(verdict, RK_REMARK_NOTE, 0, "",
			  "the recording holds only the steps that its --steps or --only chose");
}

void rk_mention_missing(struct rk_verdict *verdict, const struct rk_set *set)
{
	if (set->missing.message[0])
		rk_remark(verdict, RK_REMARK_GAP, 0, "", "%s. Copy all of them",
			  set->missing.message);
}

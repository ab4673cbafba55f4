#include "compare/context.h"

#include "image/signature.h"

#include <ctype.h>
#include <stdio.h>

#define EMULATED " (emulated)"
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

struct rk_error rk_plain_start(struct rk_bytes line, size_t most)
{
	struct rk_error plain = {""};
	size_t length = 0;

	for (size_t at = 0; at < line.size && length < RK_MIN(most, sizeof plain - 1); at++) {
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
	rk_make_printable(plain.message, "");
	return plain;
}

struct rk_error rk_plain_line(struct rk_bytes line)
{
	return rk_plain_start(line, MAX_QUOTE);
}

struct rk_error rk_plain_text(const char *text)
{
	return rk_plain_line((struct rk_bytes){(const uint8_t *)text, strlen(text)});
}

struct rk_line rk_short_name(const char *demangled)
{
	struct rk_line line;
	size_t length;
	const char *name = rk_signature_name(demangled, &length);

	if (!strpbrk(demangled, "(<"))
		length = strlen(name = demangled);
	snprintf(line.text, sizeof line.text, "%.*s", (int)length, name);
	return line;
}

struct rk_line rk_device_line(const struct rk_device_info *device)
{
	size_t card = strlen(device->card) -
		      (rk_ends_with(device->card, EMULATED) ? strlen(EMULATED) : 0);
	struct rk_line line;

	if (rk_is_processor(device))
		snprintf(line.text, sizeof line.text, "the processor (%s)", device->card);
	else
		snprintf(line.text, sizeof line.text, "%s (%.*s, sm_%u%s)", device->name, (int)card,
			 device->card, device->arch, device->emulated ? ", emulated" : "");
	return line;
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
	const char *cut = rk_trace_fact(trace, "cut-to");

	if (cut)
		rk_remark(verdict, RK_REMARK_NOTE, 0, "", "the recording was cut down to %s",
			  rk_plain_text(cut).message);
	else if (rk_trace_is_selection(trace))
		rk_remark(verdict, RK_REMARK_NOTE, 0, "",
			  "the recording holds only the steps that its --steps, --iterations, "
			  "--only or --last chose");
}

void rk_mention_missing(struct rk_verdict *verdict, const struct rk_set *set)
{
	if (set->missing.message[0])
		rk_remark(verdict, RK_REMARK_GAP, 0, "", "%s. Copy all of them",
			  set->missing.message);
}

#include "compare/context.h"

#include <ctype.h>
#include <stdio.h>

#define MAX_GPUS 64
#define MAX_ROWS 1024
#define SAFE_SIGNS "%+,-./:=@_"

const char *rk_environment_value(const struct rk_environment *env, const char *name)
{
	RK_EACH(row, &env->rows.list)
		if (rk_streq(row->name, name))
			return row->value;
	return NULL;
}

/* A second value for a name joins the first. */
static void add_row(struct rk_environment *env, const char *name, const char *value)
{
	struct rk_error plain = rk_plain_text(value);

	RK_EACH(row, &env->rows.list) {
		if (!rk_streq(row->name, name))
			continue;
		if (!strstr(row->value, plain.message)) {
			rk_error_set(&plain, "%s; %s", row->value, plain.message);
			value = rk_arena_copy(&env->arena, plain.message, strlen(plain.message));
			row->value = value ? value : row->value;
		}
		return;
	}
	if (env->rows.list.count < MAX_ROWS)
		env->arena.failed |= !rk_add_fact(&env->rows, &env->arena, "", name, plain.message);
}

void rk_environment_add_gpu(struct rk_environment *env, const struct rk_device_info *device)
{
	struct rk_error text;

	if (rk_is_processor(device))
		return;
	rk_error_set(&text, "%s, sm_%u, %u SMs, %s", device->card, device->arch, device->sms,
		     rk_size_label(device->memory).text);
	add_row(env, "GPU", text.message);
	rk_error_set(&text, "%u.%u", device->driver_version / 1000,
		     device->driver_version % 1000 / 10);
	add_row(env, "CUDA of the driver", text.message);
}

void rk_shell_word(struct rk_buf *out, const char *word)
{
	bool is_plain = word[0];

	for (const char *at = word; *at; at++)
		is_plain &= isalnum((unsigned char)*at) || strchr(SAFE_SIGNS, *at);
	rk_buf_printf(out, "%s%s", out->size ? " " : "", is_plain ? "" : "'");
	for (const char *at = word; *at; at++) {
		if (*at == '\'')
			rk_buf_printf(out, "'\\''");
		else
			rk_buf_number(out, iscntrl((unsigned char)*at) ? '?' : *at, 1);
	}
	rk_buf_printf(out, "%s", is_plain ? "" : "'");
}

void rk_command_text(struct rk_buf *out, const struct rk_facts *facts)
{
	RK_EACH(fact, &facts->list)
		if (rk_streq(fact->name, "command"))
			rk_shell_word(out, fact->value);
}

void rk_environment_add_facts(struct rk_environment *env, const struct rk_facts *facts)
{
	static const char *const groups[] = {"library ", "system ", "variable ", "rekern"};
	struct rk_buf command = {0};

	for (size_t i = 0; i < RK_COUNT(groups); i++)
		RK_EACH(fact, &facts->list)
			if (rk_starts_with(fact->name, groups[i]))
				add_row(env,
					fact->name +
						(strchr(groups[i], ' ') ? strlen(groups[i]) : 0),
					fact->value);
	rk_command_text(&command, facts);
	if (command.size && !rk_environment_value(env, "Command"))
		env->arena.failed |=
			!rk_add_fact(&env->rows, &env->arena, "", "Command", rk_buf_text(&command));
	rk_buf_free(&command);
}

struct rk_device_info rk_first_device(struct rk_trace *trace)
{
	const struct rk_device_info *device = NULL;
	struct rk_event event = {0};

	if (rk_trace_summary(trace)->events && rk_trace_event(&event, trace, 0, NULL) == 0)
		rk_event_free(&event);
	if (event.device != RK_HOST_DEVICE &&
	    rk_trace_device(&device, trace, event.device, NULL) == 0)
		return *device;
	for (uint32_t number = 0; number <= RK_HOST_DEVICE; number++)
		if (rk_trace_device(&device, trace, number, NULL) == 0)
			return *device;
	return (struct rk_device_info){0};
}

void rk_environment_of(struct rk_environment *env, struct rk_trace *trace)
{
	const struct rk_device_info *device;

	for (uint32_t number = 0; number < MAX_GPUS; number++)
		if (rk_trace_device(&device, trace, number, NULL) == 0)
			rk_environment_add_gpu(env, device);
	rk_environment_add_facts(env, &rk_trace_summary(trace)->facts);
}

void rk_environment_free(struct rk_environment *env)
{
	rk_vec_free(&env->rows.list);
	rk_arena_free(&env->arena);
}

static void add_change(struct rk_verdict *verdict, const char *name, const char *expected,
		       const char *actual)
{
	struct rk_setting_change change = {rk_verdict_text(verdict, name),
					   expected ? rk_verdict_text(verdict, expected) : NULL,
					   actual ? rk_verdict_text(verdict, actual) : NULL};

	RK_EACH(known, &verdict->environment)
		if (known->name == change.name)
			return;
	if (change.expected != change.actual && !rk_vec_push(&verdict->environment, change))
		verdict->failed = true;
}

void rk_compare_environments(struct rk_verdict *verdict, struct rk_trace *reference,
			     struct rk_trace *run)
{
	struct rk_environment expected = {0};
	struct rk_environment actual = {0};

	rk_environment_of(&expected, reference);
	rk_environment_of(&actual, run);
	RK_EACH(row, &expected.rows.list)
		add_change(verdict, row->name, row->value,
			   rk_environment_value(&actual, row->name));
	RK_EACH(row, &actual.rows.list)
		add_change(verdict, row->name, rk_environment_value(&expected, row->name),
			   row->value);
	verdict->failed |= expected.arena.failed || actual.arena.failed;
	rk_environment_free(&expected);
	rk_environment_free(&actual);
}

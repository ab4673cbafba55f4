/* `speed --log`: the drift in a plain training log, and the machine beside a running job. */
#include "cli/speed.h"

#include "base/io.h"
#include "report/speed.h"
#include "speed/log_file.h"

#include <signal.h>
#include <time.h>

struct study {
	struct rk_log log;
	struct rk_log_choice choice;
	struct rk_log_method method;
	struct rk_pace pace;
	struct rk_readings *readings; /* NULL without --watch */
	struct rk_period watched;
	struct rk_observations machine;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int number)
{
	is_interrupted = true;
}

/* What the log holds at the start has no date. A second Ctrl-C ends rekern as usual. */
static int watch(struct study *s, struct rk_log_file *file, int pid, struct rk_error *err)
{
	struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND};
	struct rk_watcher *watcher;
	bool is_running = true;
	int rc, finished;

	if ((rc = rk_log_file_poll(file, 0, err)) < 0 ||
	    (rc = rk_watcher_start(&watcher, pid, err)) < 0)
		return rc;
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	rk_say("watching process %d until it ends; Ctrl-C reports earlier", pid);
	s->watched.start = rk_nanoseconds(CLOCK_REALTIME);
	while (rc == 0 && is_running) {
		is_running = !is_interrupted && rk_watcher_tick(watcher);
		s->watched.end = rk_nanoseconds(CLOCK_REALTIME);
		rc = rk_log_file_poll(file, s->watched.end, err);
		rk_progress("%zu lines", s->log.rows.count);
	}
	rk_progress_clear();
	finished = rk_watcher_finish(&s->readings, watcher, rc < 0 ? NULL : err);
	if (rc < 0 || finished < 0)
		return rc < 0 ? rc : finished;
	return rk_observe_period(&s->machine, s->readings, s->watched) ? 0 : rk_no_memory(err);
}

static int read_log(struct study *s, const struct rk_args *args, struct rk_error *err)
{
	const char *path = rk_arg(args, "log"), *junit = rk_arg(args, "junit");
	const char *process = rk_arg(args, "watch");
	struct rk_log_file *file;
	uint64_t pid = 0;
	int rc;

	if (process && (!rk_parse_u64(process, &pid) || pid == 0 || pid > INT_MAX))
		return rk_fail(err, RK_EINVALID, "--watch takes the id of a process, not %s",
			       process);
	if (junit && rk_same_file(junit, path))
		return rk_fail(err, RK_EINVALID,
			       "--junit would replace the log; give it another name");
	if ((rc = rk_log_file_open(&file, &s->log, path, err)) < 0)
		return rc;
	rc = process ? watch(s, file, (int)pid, err) : rk_log_file_read(file, err);
	rk_log_file_close(file);
	return rc == 0 && s->log.failed ? rk_no_memory(err) : rc;
}

static int find_pace(struct study *s, const char *field, struct rk_error *err)
{
	int rc = rk_log_choose(&s->choice, &s->log, field, err);

	/* What was read of the machine cannot be had again, so it is reported in any case. */
	if (rc < 0 && s->readings) {
		rk_say("%s", err->message);
		s->choice.field = NULL;
	} else if (rc < 0 ||
		   (rc = rk_log_pace(&s->pace, &s->method, &s->log, s->choice, err)) < 0) {
		return rc;
	}
	return rk_study_pace(&s->pace, s->readings, err);
}

static enum rk_speed_verdict verdict_of(const struct study *s)
{
	return s->method.standstill ? RK_SPEED_DRIFTING : rk_verdict_on_drift(&s->pace.drift);
}

static void print_source(FILE *out, const struct study *s)
{
	struct rk_line others = rk_log_field_list(&s->log, s->choice.field);
	size_t count = s->pace.beats.count;

	fprintf(out, "Took \"%s\"", s->choice.field->name.text);
	if (!rk_streq(s->pace.unit.text, s->choice.field->name.text))
		fprintf(out, " in %s", s->pace.unit.text);
	fprintf(out, "%s%s: %zu reading%s.\n", s->method.how[0] ? ", " : "", s->method.how, count,
		rk_plural(count));
	if (s->method.has_restarts)
		fprintf(out, "Where the log's %s starts again, it is counted on.\n",
			s->pace.position_name.text);
	if (others.text[0])
		fprintf(out, "Also seen: %s. --field takes another.\n", others.text);
	fputc('\n', out);
}

static void print_study(FILE *out, const struct study *s)
{
	if (s->choice.field)
		print_source(out, s);
	if (s->method.standstill)
		fprintf(out, "Standstill: the rate is 0 from line %zu. Without the zeros:\n\n",
			s->method.standstill);
	rk_print_pace(out, &s->pace);
	if (!s->readings && verdict_of(s) == RK_SPEED_DRIFTING)
		fprintf(out,
			"\nTo see what changes with it, add --watch PID while the job runs.\n");
	rk_print_observations(out, "The machine, while it was watched", &s->machine);
	if (s->readings && rk_coverage_line(s->readings, s->watched).text[0])
		fprintf(out, "\nWatched: %s.\n", rk_coverage_line(s->readings, s->watched).text);
}

/* A new string, or NULL. */
static char *text_of(const struct study *s)
{
	struct rk_printout printout;

	if (!rk_printout_open(&printout))
		return NULL;
	print_study(printout.out, s);
	return rk_printout_close(&printout, "\n");
}

static json_t *json_of(const struct study *s)
{
	const struct rk_log_field *taken = s->choice.field;
	json_t *json = json_pack("{sisss[]}", "schema", RK_JSON_SCHEMA, "verdict",
				 rk_speed_verdict_name(verdict_of(s)), "culprits");
	json_t *others = json_array();
	json_int_t line = (json_int_t)s->method.standstill;

	RK_EACH(field, &s->log.fields)
		if (field != taken && rk_log_is_offered(field))
			json_array_append_new(others, rk_json_text(field->name.text));
	json_object_set_new(json, "field", taken ? rk_json_text(taken->name.text) : json_null());
	json_object_set_new(json, "unit", taken ? rk_json_text(s->pace.unit.text) : json_null());
	json_object_set_new(json, "other_fields", others);
	json_object_set_new(json, "readings", json_integer((json_int_t)s->pace.beats.count));
	json_object_set_new(json, "drift", rk_episodes_json(&s->pace));
	json_object_set_new(json, "standstill", line ? json_integer(line) : json_null());
	json_object_set_new(json, "machine", rk_observations_json(&s->machine));
	return json;
}

int rk_speed_of_log(const struct rk_args *args, struct rk_error *err)
{
	struct study s = {0};
	int rc;

	if ((rc = read_log(&s, args, err)) == 0 &&
	    (rc = find_pace(&s, rk_arg(args, "field"), err)) == 0)
		rc = rk_conclude_speed(verdict_of(&s), text_of(&s), json_of(&s), args, err);
	rk_vec_free(&s.machine.list);
	rk_readings_free(s.readings);
	rk_pace_free(&s.pace);
	rk_log_free(&s.log);
	return rc;
}

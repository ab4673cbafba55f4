/* Fails each allocation and each I/O call of a verb in turn, once and lastingly. */
#include "tests/support/steps.h"

#include "base/hash.h"
#include "tests/programs/faults.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PRELOADED "FAULTS_PLAN=$PWD/plan LD_PRELOAD=$BUILD/tests/programs/faults.so "
#define REKERN PRELOADED "$BUILD/bin/rekern "
/* Only the charts of a page take more. */
#define MOST_CALLS 2500
#define OLD_FILE "An older file\n"

static const struct fault_plan faults[] = {
	{FAULT_MEMORY},	      {FAULT_MEMORY, .is_lasting = true},
	{FAULT_IO},	      {FAULT_IO, .is_lasting = true},
	{FAULT_INTERRUPTION}, {FAULT_SHORT_COUNT, .is_lasting = true},
};

/* k and o have kernels and ops. The runs in kw and ow drift, and have one wrong step. */
static const struct {
	const char *words;
	const char *output;
} verbs[] = {
	{"verify k --json"},
	{"show k --json"},
	{"show k --step 1"},
	{"show o --step 1 --json"},
	{"diff k k --json"},
	{"diff k kw --json"},
	{"diff o ow --json"},
	{"replay k --device cpu --json"},
	{"export k --step 1 --buffer param0 -o out.npy", "out.npy"},
	{"report o ow -o out.md", "out.md"},
	{"report k kw -o out.html", "out.html"},
	{"explain k kw --json"},
	{"speed s --json"},
	{"env k kw"},
};

/* Each leaves a trace as t.rekern. */
static const char *const writers[] = {
	REKERN "record --device cpu -o t.rekern -- " STEPPER " kernels -n 3",
	REKERN "record --device cpu -o t.rekern --last 2 -- " STEPPER " ops -n 3",
	PRELOADED STEPPER " ops -n 3 -o t.rekern",
	REKERN "verify k --recover -o t.rekern",
	REKERN "replay k --device cpu -o t.rekern",
};

static struct fault_plan *plan;

static void prepare(void)
{
	int fd;

	write_whole("plan", faults, sizeof *faults);
	fd = open("plan", O_RDWR);
	plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	ck_assert(plan != MAP_FAILED);
	close(fd);
	sh(0, "for run in 'k kernels' 'o ops' 'kw kernels -w 1 -d 1e-6' 'ow ops -w 1 -d 1e-6'; do "
	      "set -- $run; rekern record --device cpu -o $1 -- " STEPPER " ${run#* } -n 3; done; "
	      "rekern record --device cpu --level timing -o s -- " STEPPER " kernels");
}

struct outcome {
	int status;
	struct rk_buf out;
	struct rk_buf err;
};

static void free_outcome(struct outcome *outcome)
{
	rk_buf_free(&outcome->out);
	rk_buf_free(&outcome->err);
}

static struct outcome run_failing_at(unsigned call, const char *command)
{
	struct result r;

	plan->at = call;
	plan->calls = 0;
	r = sh(0, "TMPDIR=$PWD %s >.out 2>.err; echo $?", command);
	return (struct outcome){(int)strtol(r.out, NULL, 10), read_whole(".out"),
				read_whole(".err")};
}

/* In CI a few calls stand for all. */
static unsigned next_call(unsigned call, unsigned count)
{
	unsigned stride = count / by_effort(2, MOST_CALLS) + 1;

	return call ? call + stride : 1 + rk_mix(plan->is_lasting, count) % stride;
}

static bool is_harmless(void)
{
	return plan->kind == FAULT_INTERRUPTION || plan->kind == FAULT_SHORT_COUNT;
}

static bool are_equal(const struct rk_buf *a, const struct rk_buf *b)
{
	return a->size == b->size && memcmp(rk_buf_text(a), rk_buf_text(b), a->size) == 0;
}

/* A verb with an output file is judged by that. */
static struct outcome run_verb_failing_at(unsigned call, unsigned verb)
{
	const char *output = verbs[verb].output;
	struct outcome outcome;

	if (output)
		write_whole(output, OLD_FILE, strlen(OLD_FILE));
	outcome = run_failing_at(call, rk_path_of(REKERN "%s", verbs[verb].words).text);
	if (output) {
		rk_buf_free(&outcome.out);
		outcome.out = read_whole(output);
	}
	return outcome;
}

static size_t count_of(const char *word, const struct outcome *outcome)
{
	size_t count = 0;

	for (const char *at = rk_buf_text(&outcome->out); (at = strstr(at, word)); at++)
		count++;
	return count;
}

/* What goes wrong in a worker or a referee is a gap or a caution, which names its reason. */
static bool admits_trouble(const struct outcome *got, const struct outcome *right)
{
	static const char *const reasons[] = {
		"memory",	"MEMORY",	"Input/output error", "No space left",
		"inconclusive", "rerun_failed", "could not measure"};

	for (size_t i = 0; i < RK_COUNT(reasons); i++)
		if (count_of(reasons[i], got) > count_of(reasons[i], right))
			return true;
	return false;
}

static bool is_acceptable(const struct outcome *got, const struct outcome *right, bool has_output)
{
	if (got->status == right->status && are_equal(&got->out, &right->out))
		return true;
	if (is_harmless())
		return false;
	if (got->status == 128)
		return got->err.size &&
		       (!has_output || rk_streq(rk_buf_text(&got->out), OLD_FILE) ||
			are_equal(&got->out, &right->out));
	return (got->status == 125 || got->status == right->status) && admits_trouble(got, right);
}

static void try_verb(struct rk_buf *wrong, unsigned verb)
{
	struct outcome right = run_verb_failing_at(0, verb);
	unsigned count = plan->calls;

	ck_assert(count && right.status != 128);
	for (unsigned call = 0; (call = next_call(call, count)) <= count;) {
		struct outcome got = run_verb_failing_at(call, verb);

		if (!is_acceptable(&got, &right, verbs[verb].output))
			rk_buf_printf(wrong, " %u:%d", call, got.status);
		free_outcome(&got);
	}
	free_outcome(&right);
}

/* The older trace stays, or a sound one takes its place. One that lacks steps says so. */
static bool leaves_a_sound_trace(const struct outcome *got, const struct outcome *right)
{
	bool is_old = sh(0, "cmp -s t.rekern ow && echo yes; true").out[0];
	bool has_program = rk_streq(rk_buf_text(&right->out), "made 3 steps\n");
	struct whole_steps steps = is_old ? (struct whole_steps){0} : check_steps("t.rekern");
	bool is_whole = steps.is_complete && steps.end == 3 && !steps.gaps;

	if (got->status != 0 && got->status != 125 && got->status != 128)
		return false;
	if (has_program && got->status == 0 && !are_equal(&got->out, &right->out))
		return false;
	if (is_harmless())
		return is_whole && got->status == 0;
	return is_old ? got->err.size : is_whole || (steps.is_complete && steps.gaps);
}

static void try_writer(struct rk_buf *wrong, unsigned writer)
{
	const char *command = writers[writer];
	struct outcome right = run_failing_at(0, command);
	unsigned count = plan->calls;

	ck_assert(count && right.status == 0);
	for (unsigned call = 0; (call = next_call(call, count)) <= count;) {
		struct outcome got;

		sh(0, "rm -rf t.rekern* rekern-*; cp ow t.rekern");
		got = run_failing_at(call, command);
		if (!leaves_a_sound_trace(&got, &right))
			rk_buf_printf(wrong, " %u:%d", call, got.status);
		free_outcome(&got);
	}
	free_outcome(&right);
}

static void try_each_fault(void (*try)(struct rk_buf *, unsigned), unsigned row, const char *name)
{
	struct rk_buf wrong = {0};

	prepare();
	for (size_t i = 0; i < RK_COUNT(faults); i++) {
		size_t before = wrong.size;

		plan->kind = faults[i].kind;
		plan->is_lasting = faults[i].is_lasting;
		try(&wrong, row);
		if (wrong.size > before)
			rk_buf_printf(&wrong, " (fault %zu)", i);
	}
	ck_assert_msg(!wrong.size, "'%s' is wrong at these calls, with these statuses:%.1500s",
		      name, rk_buf_text(&wrong));
}

START_TEST(a_verb_gives_the_right_answer_or_an_error)
{
	try_each_fault(try_verb, _i, verbs[_i].words);
}
END_TEST

START_TEST(a_trace_is_written_soundly_or_not_at_all)
{
	try_each_fault(try_writer, _i, writers[_i]);
}
END_TEST

void add_faults(SRunner *runner)
{
	TCase *tests = new_suite(runner, "faults");

	/* ASan must be the first to get an allocation. */
	if (SANITIZER_RUNTIME[0])
		return;
	tcase_set_timeout(tests, by_effort(300, 3600));
	ADD_ROWS(tests, a_verb_gives_the_right_answer_or_an_error, verbs);
	ADD_ROWS(tests, a_trace_is_written_soundly_or_not_at_all, writers);
}

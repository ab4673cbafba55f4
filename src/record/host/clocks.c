/*
 * Finds the readings of a clock that feed a seed, and hands those back. A reading is a seed when a
 * standard generator starts from it, or when it becomes a kernel's parameter. The first readings
 * whose use is unknown are kept too, but stay real unless a check asks for them.
 */
#include "record/host/host.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#define NANO 1000000000L
#define REALTIME "CLOCK_REALTIME"
#define MICRO 1000000L
/* Of one call, and of a whole process. A probe takes some milliseconds. */
#define MAX_DOUBTS 8
#define MAX_ALL_DOUBTS 48
#define RECENT_READINGS 8
/* Of one call. A program may seed itself from the date in every epoch. */
#define KEPT_DATES 256
#define KEPT_TIMES 16
/* A smaller number may be a size or a count by chance. */
#define SMALLEST_FORM 10000

/* Of this thread. Those that are settled have no clock. */
static _Thread_local struct rk_reading recent[RECENT_READINGS];
static _Thread_local unsigned recent_count;
static atomic_uint all_doubts;
static struct rk_reading first_date;

static void note(enum rk_entry_kind kind, const struct rk_reading *reading)
{
	rk_host_note((struct rk_entry){
		kind, .name = reading->clock, .hash = {reading->series}, .number = reading->place,
		.data = {(const uint8_t *)&reading->value, sizeof reading->value}});
}

static bool is_date(const struct rk_reading *reading)
{
	return reading->value.tv_sec > NANO;
}

static void keep_in_doubt(const struct rk_reading *reading)
{
	recent[recent_count++ % RECENT_READINGS] = *reading;
	if (is_date(reading) && !first_date.clock)
		first_date = *reading;
	if (reading->place < (is_date(reading) ? KEPT_DATES : KEPT_TIMES))
		note(RK_ENTRY_CLOCK, reading);
}

void rk_settle_reading(const struct rk_reading *reading, enum rk_clock_use use)
{
	if (use == RK_USE_SEED) {
		note(RK_ENTRY_SEED, reading);
		return;
	}
	if (*reading->doubts < MAX_DOUBTS) {
		++*reading->doubts;
		all_doubts++;
	}
	if (use == RK_USE_UNKNOWN)
		keep_in_doubt(reading);
}

void rk_reading_forms(uint64_t forms[RK_READING_FORMS], struct timespec value)
{
	uint64_t seconds = value.tv_sec;
	uint64_t nanos = value.tv_nsec;
	uint64_t all = seconds * NANO + nanos;
	const uint64_t made[RK_READING_FORMS] = {
		seconds,	 all / MICRO,		all / 1000,	 all,
		nanos,		 nanos / 1000,		seconds ^ nanos, seconds ^ nanos / 1000,
		seconds + nanos, seconds + nanos / 1000};

	for (int i = 0; i < RK_READING_FORMS; i++)
		forms[i] = (uint32_t)made[i] < SMALLEST_FORM ? 0 : made[i];
}

static bool is_made_of(uint32_t word, const struct rk_reading *reading)
{
	uint64_t forms[RK_READING_FORMS];

	rk_reading_forms(forms, reading->value);
	for (int i = 0; i < RK_READING_FORMS; i++)
		if (forms[i] && word == (uint32_t)forms[i])
			return true;
	return false;
}

/* The newest reading goes first, and is enough: an older one with that value may be a timer's. */
void rk_note_parameter(struct rk_bytes param)
{
	if (param.size != sizeof(uint32_t) && param.size != sizeof(uint64_t))
		return;
	for (unsigned age = 1; age <= RK_MIN(recent_count, RECENT_READINGS); age++) {
		struct rk_reading *reading = &recent[(recent_count - age) % RECENT_READINGS];

		if (!is_made_of(rk_load(param.data, sizeof(uint32_t)), reading))
			continue;
		if (reading->clock)
			note(RK_ENTRY_SEED, reading);
		reading->clock = NULL;
		return;
	}
}

/* Handing that reading back would make a check overwrite the reference's results. */
void rk_note_new_file(const char *path)
{
	struct rk_label seconds;

	if (!first_date.clock)
		return;
	snprintf(seconds.text, sizeof seconds.text, "%" PRIu64, (uint64_t)first_date.value.tv_sec);
	if (strstr(path, seconds.text))
		note(RK_ENTRY_WITHDRAWAL, &first_date);
}

/* A date that is spelled out goes into a log, or into the name of a file. */
static void note_date(const time_t *seconds)
{
	struct rk_reading *found = first_date.value.tv_sec == *seconds ? &first_date : NULL;

	if (rk_is_probing()) {
		rk_end_probe(RK_USE_OTHER);
		return;
	}
	for (unsigned age = RK_MIN(recent_count, RECENT_READINGS); age > 0; age--)
		if (recent[(recent_count - age) % RECENT_READINGS].value.tv_sec == *seconds)
			found = &recent[(recent_count - age) % RECENT_READINGS];
	if (found && found->clock && found->place < KEPT_DATES)
		note(RK_ENTRY_WITHDRAWAL, found);
}

#define SPELLS_DATE(Result, symbol, params, args) \
	RK_EXPORT(Result, symbol, params)         \
	{                                         \
		if (seconds)                      \
			note_date(seconds);       \
		return RK_NEXT(symbol) args;      \
	}

/* clang-format off */
SPELLS_DATE(struct tm *, localtime, (const time_t *seconds), (seconds))
SPELLS_DATE(struct tm *, localtime_r, (const time_t *seconds, struct tm *out), (seconds, out))
SPELLS_DATE(struct tm *, gmtime, (const time_t *seconds), (seconds))
SPELLS_DATE(struct tm *, gmtime_r, (const time_t *seconds, struct tm *out), (seconds, out))
SPELLS_DATE(char *, ctime, (const time_t *seconds), (seconds))
SPELLS_DATE(char *, ctime_r, (const time_t *seconds, char *out), (seconds, out))
/* clang-format on */

/* A call is known by the order in which its library first used it, which a rebuild keeps. */
static bool identify(struct rk_reading *reading, struct rk_caller caller)
{
	uint64_t family = rk_mix(rk_hash_text(reading->clock).low, caller.object);
	atomic_uint_least64_t *calls = rk_host_cell(family);
	atomic_uint_least64_t *number = rk_host_cell(rk_mix(family, caller.site));
	atomic_uint_least64_t *count;

	if (!calls || !number)
		return false;
	if (!*number)
		*number = ++*calls;
	reading->series = rk_mix(~family, *number);
	reading->doubts = rk_host_cell(~reading->series);
	count = rk_host_cell(reading->series);
	reading->place = count ? (*count)++ : 0;
	return count && reading->doubts;
}

/* The hook must do little after this, since a probe may be running. */
static void take_reading(const char *clock, struct timespec *value, const void *return_address)
{
	const struct rk_session *session = rk_is_probing() ? NULL : rk_host_session();
	struct rk_reading reading = {clock, .value = *value};
	struct rk_caller caller;
	bool is_python;

	if (!session || session->seeds == RK_SEEDS_NONE || session->stop)
		return;
	caller = rk_find_caller(return_address);
	is_python = caller.kind == RK_CALLER_PYTHON && rk_streq(clock, REALTIME);
	if ((caller.kind != RK_CALLER_PROGRAM && !is_python) || !identify(&reading, caller))
		return;
	if (rk_recall_seed(&reading.value, sizeof *value, reading.series, reading.place)) {
		*value = reading.value;
		rk_settle_reading(&reading, RK_USE_SEED);
	} else if (is_python || *reading.doubts >= MAX_DOUBTS || all_doubts >= MAX_ALL_DOUBTS ||
		   !rk_probe(&reading)) {
		rk_settle_reading(&reading, RK_USE_UNKNOWN);
	}
}

/* What was read before has not gone into a generator by now. */
static int read_clock(clockid_t clock, struct timespec *value)
{
	static void *_Atomic found;
	int (*real)(clockid_t, struct timespec *);

	rk_end_probe(RK_USE_UNKNOWN);
	real = rk_next_if_started(&found, "clock_gettime");
	return real ? real(clock, value)
		    : (int)rk_system_call(SYS_clock_gettime, clock, (long)value, 0, 0, 0, 0);
}

RK_EXPORT(int, clock_gettime, (clockid_t clock, struct timespec *value))
{
	bool is_real = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
	int result = read_clock(clock, value);

	if (result == 0)
		take_reading(is_real ? REALTIME : "clock_gettime", value,
			     __builtin_return_address(0));
	return result;
}

RK_EXPORT(int, gettimeofday, (struct timeval * value, void *zone))
{
	struct timespec now;

	if (zone || !value)
		return (int)rk_system_call(SYS_gettimeofday, (long)value, (long)zone, 0, 0, 0, 0);
	read_clock(CLOCK_REALTIME, &now);
	now.tv_nsec -= now.tv_nsec % 1000;
	take_reading("gettimeofday", &now, __builtin_return_address(0));
	*value = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
	return 0;
}

RK_EXPORT(time_t, time, (time_t * value))
{
	struct timespec now;

	read_clock(CLOCK_REALTIME_COARSE, &now);
	now.tv_nsec = 0;
	take_reading("time", &now, __builtin_return_address(0));
	if (value)
		*value = now.tv_sec;
	return now.tv_sec;
}

/* Its ticks are kept in place of the seconds. */
RK_EXPORT(clock_t, clock, (void))
{
	struct timespec now;

	if (read_clock(CLOCK_PROCESS_CPUTIME_ID, &now) < 0)
		return -1;
	now = (struct timespec){now.tv_sec * MICRO + now.tv_nsec / 1000};
	take_reading("clock", &now, __builtin_return_address(0));
	return now.tv_sec;
}

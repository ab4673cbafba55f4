/* A training log, and the drift of each of its fields. */
#include "tests/fuzz/fuzz.h"

#include "speed/log_file.h"

#include <assert.h>
#include <stdio.h>

#define MOST_FIELDS_TRIED 3
#define ARRIVAL 1700000000000000000

static void study(const struct rk_log *log, const char *wanted)
{
	struct rk_log_choice choice;
	struct rk_log_method method;
	struct rk_pace pace = {0};

	if (rk_log_choose(&choice, log, wanted, NULL) < 0)
		return;
	rk_log_field_list(log, choice.field);
	if (rk_log_pace(&pace, &method, log, choice, NULL) == 0)
		rk_study_pace(&pace, NULL, NULL);
	assert(pace.beats.count <= log->rows.count);
	RK_EACH(episode, &pace.drift.episodes)
		assert(episode->first < episode->end && episode->end <= pace.beats.count);
	rk_pace_free(&pace);
}

void fuzz_logs(const uint8_t *data, size_t size)
{
	struct rk_log log = {0};
	struct rk_log_file *file;

	if (rk_log_file_open(&file, &log, fuzz_file(data, size), NULL) < 0)
		return;
	rk_log_file_poll(file, size % 2 ? ARRIVAL : 0, NULL);
	rk_log_file_close(file);
	study(&log, NULL);
	for (size_t i = 0; i < RK_MIN(log.fields.count, MOST_FIELDS_TRIED); i++) {
		static const char *const endings[] = {"", ":rate", ":time"};
		struct rk_line wanted;

		snprintf(wanted.text, sizeof wanted.text, "%s%s", log.fields.items[i].name.text,
			 endings[(size + i) % RK_COUNT(endings)]);
		study(&log, wanted.text);
	}
	rk_log_free(&log);
}

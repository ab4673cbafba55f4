#include "speed/log_names.h"

#include "base/util.h"

#include <ctype.h>
#include <stdio.h>

#define MOST_WORDS 12
#define LONGEST_WORD 20

/* Lists of words, with a space on either side of each. */
#define SECONDS " s sec secs second seconds "
#define SCORES                                                                                \
	" loss losses acc accuracy lr learning ppl perplexity error err reward norm nll mse " \
	"score "
#define COUNTERS \
	" step steps iter iters iteration iterations it itr batch epoch update updates episode "
#define WORK " samples sample images img imgs tokens tok examples frames words steps it iters "
#define RATES " speed throughput thpt fps sps ips wps ups tps qps hz tflops gflops "
#define TIMES " time dt duration latency took "
#define CLOCKS " elapsed timestamp runtime wall walltime total uptime relative "
#define FORECASTS " eta remaining remain left "
#define ASIDES " val valid validation validating eval evaluation evaluating test testing sanity "
#define PARTS " data load loading io forward backward fwd bwd optimizer avg average mean fan "

static const struct {
	const char *words;
	const char *name;
	double seconds;
} time_units[] = {
	{SECONDS, "s", 1},
	{" ms msec msecs millis milliseconds ", "ms", 1e-3},
	{" us \u00b5s \u03bcs usec microseconds ", "us", 1e-6},
	{" ns nanoseconds ", "ns", 1e-9},
};

/* In lower case. A slash is the word "per". */
struct words {
	char items[MOST_WORDS][LONGEST_WORD];
	size_t count;
};

static bool is_letter(char c)
{
	return isalpha((unsigned char)c) || (unsigned char)c >= 0x80;
}

/* A word also ends where camel case starts the next. */
static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_letter(text[length]))
		if (islower((unsigned char)text[length++]) && isupper((unsigned char)text[length]))
			break;
	return length;
}

static struct words split(const char *text)
{
	struct words words = {0};

	while (*text && words.count < MOST_WORDS) {
		size_t length = word_length(text);
		char *word = words.items[words.count];

		for (size_t i = 0; i < length && i < LONGEST_WORD - 1; i++)
			word[i] = (char)tolower((unsigned char)text[i]);
		if (*text == '/')
			memcpy(word, "per", sizeof "per");
		words.count += word[0] != '\0';
		text += RK_MAX(length, 1);
	}
	return words;
}

static bool is_among(const char *word, const char *list)
{
	size_t length = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at++)
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	return false;
}

static bool has(const struct words *words, const char *list)
{
	for (size_t i = 0; i < words->count; i++)
		if (is_among(words->items[i], list))
			return true;
	return false;
}

static bool has_pair(const struct words *words, const char *first, const char *second)
{
	for (size_t i = 1; i < words->count; i++)
		if (is_among(words->items[i - 1], first) && is_among(words->items[i], second))
			return true;
	return false;
}

/* Sets the unit and the scale, if one of the words is a unit of time. */
static bool find_time_unit(struct rk_meaning *meaning, const struct words *words)
{
	for (size_t i = 0; i < RK_COUNT(time_units); i++) {
		if (has(words, time_units[i].words)) {
			snprintf(meaning->unit.text, sizeof meaning->unit.text, "%s",
				 time_units[i].name);
			meaning->scale = time_units[i].seconds;
			return true;
		}
	}
	return false;
}

static bool is_counter(const struct words *words)
{
	size_t count = words->count;

	if (count > 1 && is_among(words->items[count - 1], " idx index id num number no "))
		count--;
	return count && is_among(words->items[count - 1], COUNTERS) &&
	       !has_pair(words, " per ", COUNTERS);
}

static enum rk_quantity classify(struct rk_meaning *meaning, const struct words *words)
{
	bool is_per_step = has_pair(words, " per ", COUNTERS);

	if (has(words, SCORES))
		return RK_QUANTITY_SCORE;
	if (has(words, FORECASTS))
		return RK_QUANTITY_UNKNOWN;
	if (has_pair(words, " per ", SECONDS) ||
	    (has_pair(words, WORK, SECONDS) && !has(words, TIMES) && !is_per_step))
		return RK_QUANTITY_RATE;
	if (find_time_unit(meaning, words) || has(words, TIMES))
		return has(words, CLOCKS) && !is_per_step ? RK_QUANTITY_CLOCK : RK_QUANTITY_TIME;
	if (has(words, RATES) || (words->count == 1 && has(words, " rate ")))
		return RK_QUANTITY_RATE;
	if (is_counter(words))
		return RK_QUANTITY_COUNTER;
	if (has(words, CLOCKS) && !has(words, " total relative "))
		return RK_QUANTITY_CLOCK;
	return RK_QUANTITY_UNKNOWN;
}

struct rk_meaning rk_meaning_of(const char *name)
{
	struct words words = split(name);
	struct rk_meaning meaning = {.scale = 1};

	meaning.quantity = classify(&meaning, &words);
	meaning.is_minor = has(&words, ASIDES) || has(&words, PARTS);
	return meaning;
}

bool rk_names_aside(const char *text)
{
	struct words words = split(text);

	return has(&words, ASIDES);
}

bool rk_names_forecast(const char *text)
{
	struct words words = split(text);

	return has(&words, FORECASTS);
}

size_t rk_unit_length(const char *text)
{
	struct rk_meaning meaning;
	struct rk_label unit;
	struct words words;
	size_t length = 0;

	for (;;) {
		while (is_letter(text[length]))
			length++;
		if (length && text[length] == '/' && is_letter(text[length + 1]))
			length++;
		else if (length && rk_starts_with(text + length, " per "))
			length += strlen(" per ");
		else
			break;
	}
	if (length == 0 || length >= sizeof unit.text || text[length] == '_')
		return 0;
	snprintf(unit.text, sizeof unit.text, "%.*s", (int)length, text);
	words = split(unit.text);
	if (find_time_unit(&meaning, &words) || has(&words, " fps sps hz "))
		return length;
	return 0;
}

#include "job/sample.h"

#include "base/cursor.h"

#define FIRST_GRAIN 200000000

/* Thinning */

static void merge(struct rk_sample *old, struct rk_sample sample)
{
	for (unsigned i = 0; sample.subject != RK_OF_GPU && i < RK_HOST_CORES; i++)
		if (rk_sample_has(old, i))
			rk_sample_set(&sample, i, sample.values[i] + old->values[i]);
	sample.span = sample.time - (old->time - old->span);
	*old = sample;
}

static bool insert(struct rk_samples *samples, const struct rk_sample *sample)
{
	struct rk_hash key = rk_key(sample->subject, sample->id);
	uint64_t latest = samples->grain ? rk_map_get(&samples->latest, key) : 0;
	struct rk_sample *old = latest ? &samples->list.items[latest - 1] : NULL;

	if (old && old->time / samples->grain == sample->time / samples->grain) {
		merge(old, *sample);
		return true;
	}
	return rk_vec_push(&samples->list, *sample) &&
	       rk_map_put(&samples->latest, key, samples->list.count);
}

/* Threads that come and go never merge, so those that ran for under 1% of a grain are dropped. */
static bool is_negligible(const struct rk_sample *sample, uint64_t grain)
{
	return sample->subject == RK_OF_THREAD &&
	       sample->values[RK_HOST_CPU_TIME] < grain / 1000 / 100;
}

static bool regroup(struct rk_samples *samples, uint64_t grain)
{
	struct rk_samples fewer = {.grain = grain};
	bool ok = true;

	RK_EACH(sample, &samples->list)
		if (!is_negligible(sample, samples->grain))
			ok = ok && insert(&fewer, sample);
	rk_samples_free(ok ? samples : &fewer);
	if (ok)
		*samples = fewer;
	return ok;
}

/* The grain grows only when dropping what is negligible is not enough. */
static bool make_room(struct rk_samples *samples)
{
	uint64_t grain = RK_MAX(samples->grain, FIRST_GRAIN);

	for (; samples->list.count > RK_MOST_SAMPLES / 4 * 3; grain *= 2)
		if (grain > UINT64_MAX / 2 || !regroup(samples, grain))
			return false;
	return true;
}

bool rk_samples_add(struct rk_samples *samples, const struct rk_sample *sample)
{
	if (samples->list.count >= RK_MOST_SAMPLES && !make_room(samples))
		return false;
	return insert(samples, sample);
}

void rk_samples_free(struct rk_samples *samples)
{
	rk_vec_free(&samples->list);
	rk_map_free(&samples->latest);
	samples->grain = 0;
}

/* The bytes */

static void put_leb128(struct rk_buf *out, uint64_t value)
{
	for (; value > 0x7f; value >>= 7)
		rk_buf_number(out, value | 0x80, 1);
	rk_buf_number(out, value, 1);
}

static uint64_t take_leb128(struct rk_cursor *c)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = rk_take_number(c, 1);

		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->failed = true;
	return 0;
}

bool rk_pack_sample(struct rk_journal *journal, const struct rk_sample *sample)
{
	struct rk_entry entry = {.kind = RK_ENTRY_SAMPLE, .time = sample->time};
	struct rk_buf bytes = {0};
	bool ok;

	put_leb128(&bytes, sample->id);
	put_leb128(&bytes, sample->span / 1000);
	put_leb128(&bytes, sample->known);
	for (unsigned i = 0; i < RK_SAMPLE_VALUES; i++)
		if (rk_sample_has(sample, i))
			put_leb128(&bytes, sample->values[i]);
	entry.number = sample->subject;
	entry.data = (struct rk_bytes){bytes.data, bytes.size};
	ok = !bytes.failed && rk_journal_add(journal, entry);
	rk_buf_free(&bytes);
	return ok;
}

bool rk_unpack_sample(struct rk_sample *sample, const struct rk_entry *entry)
{
	struct rk_cursor c = rk_cursor_on(entry->data.data, entry->data.size);
	uint64_t id = take_leb128(&c);
	uint64_t microseconds = take_leb128(&c);
	uint64_t known = take_leb128(&c);

	if (entry->number > UINT32_MAX || id > UINT32_MAX || microseconds > entry->time / 1000)
		return false;
	*sample = (struct rk_sample){entry->time, microseconds * 1000, entry->number, id};
	for (unsigned i = 0; i < RK_SAMPLE_VALUES; i++)
		if (known >> i & 1)
			rk_sample_set(sample, i, take_leb128(&c));
	return !c.failed;
}

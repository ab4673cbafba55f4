/*
 * Items whose data is unique are anchors, as in a patience diff. Between them runs Myers's search
 * for the fewest edits, cut into windows so that it stays linear. What is left in a gap was
 * renamed, if both sides have as many.
 */
#include "compare/sequence.h"

#include "base/map.h"
#include "base/util.h"

/* The most edits in one window, and so the longest insertion that needs no anchor. */
#define MAX_EDITS 1024
/* A window ends sooner, from this many edits on, once a path has paired so many items for each. */
#define FEW_EDITS 64
#define PAIRS_PER_EDIT 4
#define BUCKET_ITEMS 6000
#define SLOTS 16384
#define REPEATED UINT32_MAX
#define NOWHERE (-1)

/* The items whose name the other side has too. No other can be paired by name. */
struct shared {
	uint64_t *names;
	uint32_t *indexes;
	int64_t count;
};

struct aligner {
	struct rk_sequence sides[2];
	struct rk_map names; /* a bit for each side that has it */
	struct shared shared[2];
	int64_t *reach; /* how far `a` gets with so many edits, on each diagonal */
};

static struct rk_item *item_at(struct rk_sequence s, size_t place)
{
	return &s.items[s.order[place]];
}

static void pair(const struct aligner *al, uint32_t a, uint32_t b)
{
	al->sides[0].items[a].partner = b;
	al->sides[1].items[b].partner = a;
}

/* Anchors */

/* An item's detail is first mixed. Its upper bits then choose a bucket, and the lower are its key.
 */
struct keyed {
	uint32_t key;
	uint32_t place; /* those of `b` come after those of `a` */
};

struct slot {
	uint32_t key;
	uint32_t places[2]; /* plus one; REPEATED when that side has it more than once */
};

static uint64_t mixed_detail(struct rk_sequence a, struct rk_sequence b, size_t place)
{
	return rk_mix(0,
		      (place < a.count ? item_at(a, place) : item_at(b, place - a.count))->detail);
}

/* A bucket that fills the table has far more than its share of keys, and gives fewer anchors. */
static void match_bucket(uint32_t *places, const struct keyed *bucket, size_t count, size_t a_count)
{
	struct slot table[SLOTS];
	size_t size = 8;
	size_t used = 0;

	while (size < RK_MIN(2 * count, SLOTS))
		size *= 2;
	memset(table, 0, size * sizeof *table);
	for (const struct keyed *item = bucket; item < bucket + count; item++) {
		struct slot *slot = &table[item->key & (size - 1)];
		uint32_t *place;

		while ((slot->places[0] || slot->places[1]) && slot->key != item->key)
			slot = &table[(slot - table + 1) & (size - 1)];
		if (!slot->places[0] && !slot->places[1] && ++used > size / 4 * 3 + 1)
			continue;
		slot->key = item->key;
		place = &slot->places[item->place >= a_count];
		*place = *place ? REPEATED : item->place + 1;
	}
	for (const struct slot *slot = table; slot < table + size; slot++)
		if (slot->places[0] && slot->places[0] != REPEATED && slot->places[1] &&
		    slot->places[1] != REPEATED)
			places[slot->places[0] - 1] = slot->places[1] - 1 - a_count;
}

/* Buckets that fit into the cache keep the time for an item the same in runs of any length. */
bool rk_match_unique(uint32_t *places, struct rk_sequence a, struct rk_sequence b)
{
	size_t count = a.count + b.count;
	size_t buckets = count / BUCKET_ITEMS + 1;
	struct keyed *list = calloc(count + 1, sizeof *list);
	size_t *starts = calloc(buckets + 1, sizeof *starts);
	bool ok = list && starts;

	memset(places, 0xff, a.count * sizeof *places);
	for (size_t i = 0; ok && i < count; i++)
		starts[(mixed_detail(a, b, i) >> 32) * buckets >> 32]++;
	for (size_t i = 1; ok && i <= buckets; i++)
		starts[i] += starts[i - 1];
	for (size_t i = 0; ok && i < count; i++) {
		uint64_t bits = mixed_detail(a, b, i);

		list[--starts[(bits >> 32) * buckets >> 32]] = (struct keyed){bits, i};
	}
	for (size_t i = 0; ok && i < buckets; i++)
		match_bucket(places, list + starts[i], starts[i + 1] - starts[i], a.count);
	for (size_t i = 0; i < a.count; i++)
		if (places[i] != RK_UNPAIRED &&
		    item_at(a, i)->detail != item_at(b, places[i])->detail)
			places[i] = RK_UNPAIRED;
	free(list);
	free(starts);
	return ok;
}

static size_t pile_for(const uint32_t *places, const uint32_t *tops, size_t piles, uint32_t place)
{
	size_t low = piles && places[tops[piles - 1]] < place ? piles : 0;

	for (size_t high = piles; low < high;) {
		size_t middle = (low + high) / 2;

		if (places[tops[middle]] < place)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Keeps the longest rising run. If that is not most of them, the data was shuffled: it keeps none.
 */
static bool keep_rising(uint32_t *places, size_t count)
{
	uint32_t *tops = malloc((2 * count + 1) * sizeof *tops);
	uint32_t *below = tops + count;
	size_t candidates = 0;
	size_t piles = 0;
	uint32_t kept;

	if (!tops)
		return false;
	for (size_t i = 0; i < count; i++) {
		size_t pile;

		if (places[i] == RK_UNPAIRED)
			continue;
		pile = pile_for(places, tops, piles, places[i]);
		below[i] = pile ? tops[pile - 1] : RK_UNPAIRED;
		tops[pile] = i;
		piles = RK_MAX(piles, pile + 1);
		candidates++;
	}
	kept = 4 * piles > 3 * candidates ? tops[piles - 1] : RK_UNPAIRED;
	for (size_t i = count; i-- > 0;) {
		if (i == kept)
			kept = below[i];
		else
			places[i] = RK_UNPAIRED;
	}
	free(tops);
	return true;
}

/* Between anchors */

/* A path through a window. On diagonal k it has taken k more items of `a` than of `b`. */
struct window {
	struct aligner *al;
	struct shared a;
	struct shared b;
	bool is_last; /* no anchor follows, so one run may simply be longer */
};

static int64_t *reach_of(const struct window *w, int64_t edits, int64_t k)
{
	return &w->al->reach[edits * (edits + 1) / 2 + (k + edits) / 2];
}

/* Where a path is right after its last edit, and the diagonal that it came from. */
static int64_t after_edit(const struct window *w, int64_t edits, int64_t k, int64_t *from)
{
	int64_t skipping_a = k > -edits ? *reach_of(w, edits - 1, k - 1) + 1 : NOWHERE;
	int64_t skipping_b = k < edits ? *reach_of(w, edits - 1, k + 1) : NOWHERE;

	*from = skipping_a > skipping_b ? k - 1 : k + 1;
	return edits ? RK_MAX(skipping_a, skipping_b) : 0;
}

/* Returns the edits. A path may run past the end of one side. */
static int64_t search(const struct window *w, int64_t *best, bool *is_whole)
{
	for (int64_t edits = 0;; edits++) {
		int64_t furthest = NOWHERE;
		bool has_ended = false;

		for (int64_t k = -edits; k <= edits; k += 2) {
			int64_t x = after_edit(w, edits, k, &(int64_t){0});
			bool ends;

			while (x < w->a.count && x - k < w->b.count &&
			       w->a.names[x] == w->b.names[x - k])
				x++;
			*reach_of(w, edits, k) = x;
			ends = (x >= w->a.count) + (x - k >= w->b.count) + w->is_last >= 2;
			if (ends > has_ended || (ends == has_ended && 2 * x - k > furthest)) {
				furthest = 2 * x - k;
				has_ended = ends;
				*best = k;
			}
		}
		*is_whole = has_ended;
		if (has_ended || edits == MAX_EDITS ||
		    (edits >= FEW_EDITS && (furthest - edits) / 2 >= PAIRS_PER_EDIT * edits))
			return edits;
	}
}

static void skip(struct shared *side, int64_t count)
{
	*side = (struct shared){side->names + count, side->indexes + count, side->count - count};
}

/* The last edits of a window that was cut short were chosen blindly, so only the first half is
 * kept. */
static void take_window(struct window *w)
{
	int64_t k = 0;
	bool is_whole;
	int64_t edits = search(w, &k, &is_whole);
	int64_t taken;
	int64_t lead;

	for (int64_t half = edits / 2; !is_whole && edits > half; edits--)
		after_edit(w, edits, k, &k);
	taken = *reach_of(w, edits, k);
	lead = k;
	for (int64_t from; edits >= 0; edits--, k = from)
		for (int64_t x = after_edit(w, edits, k, &from); x < *reach_of(w, edits, k); x++)
			pair(w->al, w->a.indexes[x], w->b.indexes[x - k]);
	skip(&w->a, taken);
	skip(&w->b, taken - lead);
}

static struct shared shared_part(const struct aligner *al, int side, size_t first, size_t end)
{
	struct shared part = {al->shared[side].names, al->shared[side].indexes};

	for (size_t i = first; i < end; i++) {
		uint64_t name = item_at(al->sides[side], i)->name;

		if (rk_map_get(&al->names, rk_key(0, name)) != 3)
			continue;
		part.names[part.count] = name;
		part.indexes[part.count++] = al->sides[side].order[i];
	}
	return part;
}

static void align_between(struct aligner *al, const size_t first[2], const size_t end[2])
{
	struct window w = {al, shared_part(al, 0, first[0], end[0]),
			   shared_part(al, 1, first[1], end[1]), end[0] == al->sides[0].count};

	while (w.a.count > 0 && w.b.count > 0)
		take_window(&w);
}

static bool note_names(struct aligner *al)
{
	for (int side = 0; side < 2; side++) {
		for (size_t i = 0; i < al->sides[side].count; i++) {
			struct rk_hash key = rk_key(0, item_at(al->sides[side], i)->name);
			uint64_t sides = rk_map_get(&al->names, key);

			if (!(sides >> side & 1) && !rk_map_put(&al->names, key, sides | 1 << side))
				return false;
		}
	}
	return true;
}

static void align_around(struct aligner *al, const uint32_t *anchors)
{
	size_t first[2] = {0, 0};

	for (size_t i = 0; i < al->sides[0].count; i++) {
		if (anchors[i] == RK_UNPAIRED)
			continue;
		align_between(al, first, (size_t[]){i, anchors[i]});
		pair(al, al->sides[0].order[i], al->sides[1].order[anchors[i]]);
		first[0] = i + 1;
		first[1] = anchors[i] + 1;
	}
	align_between(al, first, (size_t[]){al->sides[0].count, al->sides[1].count});
}

/* Renames */

static size_t gap_end(struct rk_sequence s, size_t place, size_t counts[RK_ITEM_FAMILIES])
{
	for (; place < s.count && item_at(s, place)->partner == RK_UNPAIRED; place++)
		counts[item_at(s, place)->family]++;
	return place;
}

static void pair_family(const struct aligner *al, size_t a, size_t b, uint32_t family, size_t count)
{
	for (; count; count--) {
		while (item_at(al->sides[0], a)->family != family)
			a++;
		while (item_at(al->sides[1], b)->family != family)
			b++;
		pair(al, al->sides[0].order[a++], al->sides[1].order[b++]);
	}
}

static void pair_renamed(const struct aligner *al)
{
	for (size_t a = 0, b = 0; a < al->sides[0].count && b < al->sides[1].count; a++, b++) {
		size_t counts[2][RK_ITEM_FAMILIES] = {0};
		size_t a_end = gap_end(al->sides[0], a, counts[0]);
		size_t b_end = gap_end(al->sides[1], b, counts[1]);

		for (uint32_t family = 0; family < RK_ITEM_FAMILIES; family++)
			if (counts[0][family] == counts[1][family])
				pair_family(al, a, b, family, counts[0][family]);
		a = a_end;
		b = b_end;
	}
}

static bool have_same_names(struct rk_sequence a, struct rk_sequence b)
{
	for (size_t i = 0; a.count == b.count && i < a.count; i++)
		if (item_at(a, i)->name != item_at(b, i)->name)
			return false;
	return a.count == b.count;
}

bool rk_align_sequences(struct rk_sequence a, struct rk_sequence b)
{
	size_t most_edits = RK_MIN(a.count + b.count, MAX_EDITS) + 1;
	struct aligner al = {{a, b}};
	uint32_t *anchors;
	bool ok;

	if (have_same_names(a, b)) {
		pair_renamed(&al);
		return true;
	}
	anchors = malloc((a.count + 1) * sizeof *anchors);
	al.reach = malloc(most_edits * (most_edits + 1) / 2 * sizeof *al.reach);
	ok = anchors && al.reach && rk_match_unique(anchors, a, b) &&
	     keep_rising(anchors, a.count) && note_names(&al);
	for (int side = 0; side < 2; side++) {
		al.shared[side].names = malloc((al.sides[side].count + 1) * sizeof(uint64_t));
		al.shared[side].indexes = malloc((al.sides[side].count + 1) * sizeof(uint32_t));
		ok = ok && al.shared[side].names && al.shared[side].indexes;
	}
	if (ok) {
		align_around(&al, anchors);
		pair_renamed(&al);
	}
	for (int side = 0; side < 2; side++) {
		free(al.shared[side].names);
		free(al.shared[side].indexes);
	}
	rk_map_free(&al.names);
	free(al.reach);
	free(anchors);
	return ok;
}

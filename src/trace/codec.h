/* The layout of each record, as one function that both writes and reads it. */
#ifndef RK_TRACE_CODEC_H
#define RK_TRACE_CODEC_H

#include "base/buf.h"
#include "base/cursor.h"
#include "trace/journal.h"
#include "trace/span.h"

/* It writes when `out` is set, and then leaves the values as they are. Errors stick. */
struct rk_codec {
	struct rk_buf *out;
	struct rk_cursor in;
	struct rk_arena *arena; /* takes the text and bytes that are read */
	bool failed;
	struct rk_label excess; /* "over 8192 views", if it has failed by a limit; else empty */
};

struct rk_index_page {
	struct rk_hash first_key;
	uint64_t offset;
};

struct rk_footer {
	struct rk_stop stop;
	uint64_t events;
	uint64_t required_types; /* a bit for each type of record that a reader must know */
	RK_VEC(struct rk_index_page) pages;
};

void rk_code_facts(struct rk_codec *c, struct rk_facts *facts);
void rk_code_device(struct rk_codec *c, struct rk_device_info *device);
void rk_code_kernel(struct rk_codec *c, struct rk_kernel *kernel);
void rk_code_event(struct rk_codec *c, struct rk_event *event);
/* Reading needs the event's buffers to be there. */
void rk_code_ending(struct rk_codec *c, struct rk_event *event);
void rk_code_journal(struct rk_codec *c, struct rk_journal *page);
void rk_code_noise(struct rk_codec *c, struct rk_noise *noise);
void rk_code_spans(struct rk_codec *c, struct rk_span_page *page);
void rk_code_name(struct rk_codec *c, const char **name);
void rk_code_footer(struct rk_codec *c, struct rk_footer *footer);

/* The order of keys in the index. */
static inline int rk_key_order(struct rk_hash a, struct rk_hash b)
{
	return a.high != b.high ? RK_ORDER(a.high, b.high) : RK_ORDER(a.low, b.low);
}

#endif

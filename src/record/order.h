/*
 * Follows the order that the program gives to its device work, and stamps events with it. The
 * recorder's own waits never count. Where in doubt it takes work for ordered, since a race that is
 * missed does less harm than one that is invented.
 *
 * All of this has a lock of its own, which is never held during a driver call. So a call that only
 * waits needs no other, and goes through while a step is being taken. Streams are given as
 * rk_plain_stream has them, and one that is capturing a graph is passed over. A mark is a CUevent,
 * or any other pointer that stands for a point in a stream.
 */
#ifndef RK_RECORD_ORDER_H
#define RK_RECORD_ORDER_H

#include "record/recorder.h"
#include "trace/clock.h"

/* What lies before some point. A zeroed one is empty. */
struct rk_past {
	struct rk_clock work;	 /* by queue: the latest event's id plus one */
	struct rk_clock holdups; /* by stream: how many of its rk_order_holdup */
};

/* For all that goes into a stream, with or without an event. */
void rk_order_work(CUstream stream);
/* Writes the event of such work, with its place in the order. It needs the recorder's lock. */
void rk_write_ordered(struct rk_event *event, CUstream stream);

void rk_order_record(const void *mark, CUstream stream);
void rk_order_wait(CUstream stream, const void *mark);
/* The same for a whole context. They take in all the others too. */
void rk_order_record_all(const void *mark);
void rk_order_all_wait(const void *mark);
/* Another process can record this one. */
void rk_order_share(const void *mark);

/* The stream waits for something that we cannot see, which may be work that is yet to come. */
void rk_order_holdup(CUstream stream);
/* The host may come to know, in a way that we cannot see, that the stream has got this far. */
void rk_order_signal(CUstream stream);
/* For a call that may wait for any device. */
void rk_order_barrier(void);

/* What a wait of the host's would cover, to be taken before it. A NULL context is the current. */
struct rk_past rk_past_of_stream(CUstream stream);
struct rk_past rk_past_of_context(CUcontext context);
struct rk_past rk_past_of_mark(const void *mark);
/* Ends that wait, and frees `past`. */
void rk_order_waited(struct rk_past past, bool succeeded);

/* These come before the handle can be given out again. */
void rk_order_forget_stream(CUstream stream);
void rk_order_forget_mark(const void *mark);

#endif

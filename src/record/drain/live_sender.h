/* live_sender.h: passes a live trace to its reader, over a socket. Everything here is thread safe.
 *
 * Writing never waits, so a reader that stalls cannot keep the supervisor from acting. Those who make the
 * bulk of the trace call live_sender_wait first, and that is what holds the program back. The backlog is
 * counted in chunks, since a few hundred bytes can be seconds of the reader's work: it sends a byte for each
 * it takes. */
#ifndef FURROW_RECORD_DRAIN_LIVE_SENDER_H
#define FURROW_RECORD_DRAIN_LIVE_SENDER_H

#include "trace/write/writer.h"

struct live_sender;

struct live_sender *live_sender_new(int fd); /* Takes over `fd`. */
/* Waits until the reader has everything, or has gone. Accepts NULL. */
void live_sender_free(struct live_sender *sender);

/* For writer_open_live, with a sender as `context`. False once the reader has gone. */
bool live_sender_write(void *context, const struct iovec *parts, int count, bool is_chunk);

/* These accept NULL. */
void live_sender_wait(struct live_sender *sender);
/* Lets a burst through, so that threads which wait for their buffers get as far as a signal. */
void live_sender_allow_burst(struct live_sender *sender);
/* The recording is ending, so what is still to come is bounded: nobody waits any more. */
void live_sender_stop_waiting(struct live_sender *sender);

#endif

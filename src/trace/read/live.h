/* live.h: a trace that is read from a pipe or socket while it is recorded, in bounded space.
 *
 * Its trace_info lists no chunks, and grows during trace_advance: hold numbers across that call, and no
 * pointers into the lists. Strings and symbols stay where they are. Other threads may go on with
 * decoders, trace_symbols and trace_time_ns meanwhile. A module's symbols and mappings, and a
 * site, arrive before any chunk that needs them. A thread's `stretches` are those of its latest chunk. */
#ifndef FURROW_TRACE_READ_LIVE_H
#define FURROW_TRACE_READ_LIVE_H

#include "trace/codec/shared_values.h"
#include "trace/read/trace.h"

/* Takes over `fd`, and waits for the first frames. `shared_values` are the recorder's, or NULL, and must
 * outlive the trace. `name` is for messages. Close it with trace_close. */
struct trace *trace_follow(int fd, struct shared_values *shared_values, const char *name, GError **error);
bool trace_is_live(const struct trace *trace);

/* Waits for news, and returns false when there can be no more. *chunk is a thread's next chunk, or NULL if
 * the news is something else. It stays valid, and takes memory, until trace_release. */
bool trace_advance(struct trace *trace, const struct chunk **chunk);
void trace_release(struct trace *trace, const struct chunk *chunk); /* Any thread may call it. */

bool trace_has_news(const struct trace *trace); /* If so, trace_advance does not wait for the program. */
/* trace_advance calls this when it may have to wait. */
void trace_before_waiting(struct trace *trace, void (*call)(void *context), void *context);

/* No chunk that is still to come has a record dated before this. UINT64_MAX at the end. */
uint64_t trace_settled_ns(const struct trace *trace);

#endif

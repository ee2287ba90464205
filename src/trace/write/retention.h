/* retention.h: what must be kept of the events of one process whose instructions are dropped, so that later
 * instructions still find their objects: the blocks, mappings, marks and captured calls that may be live.
 * Memory follows the number of distinct addresses, not of events. Use a residue from one thread at a time. */
#ifndef FURROW_TRACE_WRITE_RETENTION_H
#define FURROW_TRACE_WRITE_RETENTION_H

#include "trace/write/log_maker.h"

/* Any argument of a captured call may start a range, so no call is known to be dead. The newest are kept. */
enum { RESIDUE_MAX_CALLS = 1 << 16 };

struct residue;

struct residue *residue_new(void);
void residue_free(struct residue *residue); /* Accepts NULL. */

bool residue_wants(const struct event *event);
/* Takes an event that it wants, which must be dated. Each thread's come in order; those of different threads
 * may be out of order. `stack` matters only for an allocation. */
void residue_add(struct residue *residue, uint32_t thread, const struct event *event,
                 struct slot_stack stack);
/* Something that is kept, such as an instruction or a forked child, sees the objects as they are now. */
void residue_seal(struct residue *residue);

struct relic;

/* Appends what is kept to `relics`, in the order of its arrival; it lives as long as the residue, to which no
 * more may be added. Blocks that were released after `since_ticks` are kept too, where they are still known.
 */
void residue_list(const struct residue *residue, uint64_t since_ticks, GPtrArray *relics);

/* The same for what came before the latest seal. */
void residue_list_sealed(const struct residue *residue, GPtrArray *relics);

void relics_sort_by_thread(GPtrArray *relics); /* Each thread's stay in order. */
uint32_t relic_thread(const struct relic *relic);
uint64_t relic_ticks(const struct relic *relic);
uint64_t relic_instr(const struct relic *relic);
/* Starts the log if it is empty. Any thread may call this. */
void relic_log(const struct relic *relic, struct buffer *log);

#endif

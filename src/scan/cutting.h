/* cutting.h: a scan for a reader that copies the selection into a new trace. The copy has to restate what
 * came before each part that it keeps: the call stack, and the events that objects depend on. */
#ifndef FURROW_SCAN_CUTTING_H
#define FURROW_SCAN_CUTTING_H

#include "scan/scan.h"
#include "trace/write/log_maker.h"

/* Yields flow and events in time order. It also yields the events outside the scope that objects would take
 * in, and may leave out instructions outside --function. */
struct scan *scan_new_for_cutting(struct selection *selection);

/* These are about the latest batch. */
bool scan_is_in_scope(const struct scan *scan);
const struct chunk *scan_chunk(const struct scan *scan);
bool scan_follows_switch(const struct scan *scan); /* Its instructions are the first on another stack. */
/* Only for an event, or a batch that is `after_break` or follows a switch. Valid until the next call of
 * scan_next. */
struct slot_stack scan_return_slots(struct scan *scan);

#endif

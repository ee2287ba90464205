/* dump_events.h: events as text for a terminal. */
#ifndef FURROW_CLI_VERBS_DUMP_DUMP_EVENTS_H
#define FURROW_CLI_VERBS_DUMP_DUMP_EVENTS_H

#include "listing/listing.h"

/* Replaces `text`, and returns a word for the kind of event; or NULL if it is not one to show. */
const char *dump_describe_event(const struct trace_info *info, struct listing *listing, const struct row *row,
                                GString *text);

#endif

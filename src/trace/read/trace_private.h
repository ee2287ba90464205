/* trace_private.h: the insides of a trace, for the files of this folder. */
#ifndef FURROW_TRACE_READ_TRACE_PRIVATE_H
#define FURROW_TRACE_READ_TRACE_PRIVATE_H

#include "trace/read/catalog.h"

struct trace {
    GMappedFile *mapping; /* NULL for a trace in memory. */
    struct container container;
    struct catalog catalog;
    struct live *live;                   /* NULL for a file. */
    struct shared_values *shared_values; /* Likewise. */
    GMutex lock;           /* Guards the tables of symbols, and a live trace's catalog while it grows. */
    GPtrArray *lost_lines; /* Of strings; under that lock too. */

    GMutex replay_lock;
    void *replay_cache; /* Or NULL. */
    GDestroyNotify free_replay_cache;
};

struct trace *trace_new(void); /* Its container and catalog are left to the caller. */
bool trace_check_header(struct cursor file, const char *name, GError **error);
void live_free(struct live *live); /* Accepts NULL. */

#endif

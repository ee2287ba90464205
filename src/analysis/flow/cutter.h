/* cutter.h: cuts sequences of small numbers just before one would repeat, and keeps each distinct part once.
 *
 *     A B C A B D B     gives     ABC, ABD, B
 *
 * Cutting blocks gives paths, and cutting paths gives strata. Use either structure from one thread at a time.
 */
#ifndef FURROW_ANALYSIS_FLOW_CUTTER_H
#define FURROW_ANALYSIS_FLOW_CUTTER_H

#include <glib.h>

#include "base/map64.h"

struct path {
    uint64_t count;        /* These two start as 0, and are for the set's owner. */
    uint64_t instructions; /* Of one pass. */
    uint32_t id;           /* Dense, from 0, in order of arrival. */
    uint32_t length;
    uint32_t items[];
};

/* It owns its paths, and they never move. */
struct path_set {
    struct map64 index;
    GPtrArray *paths; /* By id. */
};

void path_set_init(struct path_set *set);
void path_set_clear(struct path_set *set);
/* Adds the path if it is new. */
struct path *path_set_intern(struct path_set *set, const uint32_t *items, size_t length);

struct cut {
    struct path *path;
    uint32_t repeats;
};

struct cutter;

struct cutter *cutter_new(struct path_set *set);
void cutter_free(struct cutter *cutter);

/* Goes on with a sequence whose unfinished path is `open`, of uint32_t, and leaves the next unfinished one
 * there. All items are below `limit`. Returns the paths that ended, valid until the next call. The one that
 * was open is never merged with its repeats. */
const struct cut *cutter_cut(struct cutter *cutter, GArray *open, const uint32_t *items, size_t count,
                             uint32_t limit, size_t *cut_count);

#endif

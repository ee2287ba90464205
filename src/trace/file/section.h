/* section.h: a frame's body is a run of tagged sections, each compressed on its own. Readers look for the
 * tags that they know, so new sections can be added. Any thread may call these. */
#ifndef FURROW_TRACE_FILE_SECTION_H
#define FURROW_TRACE_FILE_SECTION_H

#include "base/bytes.h"
#include "model/model.h"

enum { SECTION_SLACK_BYTES = 32 }; /* This much may be read past the contents of one. */

enum {
    SECTION_TABLES_LEVEL = 3, /* For the index and for symbols. */
    /* For large sections, while the program waits for the encoder. */
    SECTION_HURRIED_LEVEL = -5,
    SECTION_HURRIED_DATA_LEVEL = -12,
};

enum {
    SECTION_SLOW_LEVEL = 15,
    /* These are no levels of zstd's, but settings of our own. */
    SECTION_THOROUGH_LEVEL = 100, /* About as small as SECTION_SLOW_LEVEL, in a quarter of the time. */
    SECTION_COLUMNS_LEVEL,        /* The same, for contents whose parts differ. */
    SECTION_LONG_COLUMNS_LEVEL,   /* The same, where matches are too few for a deep search to pay. */
    SECTION_FLOW_LEVEL,           /* Between levels 1 and 3, for long runs of control flow. */
};

/* For the sections of a chunk. */
static inline int section_level(enum compression compression)
{
    static const int levels[COMPRESSIONS] = {
        [COMPRESSION_FAST] = 1, [COMPRESSION_SMALL] = SECTION_THOROUGH_LEVEL};
    return levels[compression];
}

/* For sections on which SECTION_THOROUGH_LEVEL does much worse. */
static inline int section_slow_level(int level)
{
    return level == SECTION_THOROUGH_LEVEL ? SECTION_SLOW_LEVEL : level;
}

/* Appends `contents` to `body`, compressed at that zstd level if it is not 0 and that pays. An empty section
 * is left out. */
void section_put(struct buffer *body, unsigned tag, const struct buffer *contents, int level);

/* Unpacks a section into `storage`. The result is empty if there is no such section, and failed too if the
 * body is malformed or the section is over the limit. */
struct cursor section_get(struct cursor body, unsigned tag, size_t limit_bytes, struct buffer *storage);

#endif

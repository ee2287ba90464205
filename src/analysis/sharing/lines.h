/* lines.h: which threads hold each cache line of one address space, and which of its bytes they have used.
 * Every thread has a cache of its own that never overflows. Use it from one thread at a time. */
#ifndef FURROW_ANALYSIS_SHARING_LINES_H
#define FURROW_ANALYSIS_SHARING_LINES_H

#include <glib.h>
#include <stdbool.h>

#include "trace/map64.h"

enum { LINE_BYTES = 64, PAGE_LINES = 64, RECENT_PAGES = 256 };

/* One access, within one line. */
struct touch {
    uint64_t time_ns, pc;
    uint32_t thread;
    uint8_t offset, size;
    bool writes;
};

/* One thread's dealings with a line. Masks have a bit for each byte. */
struct copy {
    struct touch last;
    uint64_t used;    /* Since another thread last wrote them. */
    uint64_t written; /* Those of them whose value is this thread's. */
    uint32_t next;    /* Indexes `copies`, or is 0. */
    bool exists, valid;
    bool thought_false; /* Its transfer was counted as false sharing, and may yet prove true. */
    bool charged;       /* It has had a transfer since another thread touched the line. */
};

struct line {
    struct copy latest; /* Of the thread that touched it last; the others follow. */
    uint64_t sole;      /* What that thread has written since another touched the line. */
    uint32_t report;    /* The caller's; it goes back to 0 when some of the line's memory is reused. */
};

struct lines {
    struct map64 pages; /* To arrays of PAGE_LINES lines. */
    struct recent_page {
        uint64_t number;
        struct line *lines;
    } recent[RECENT_PAGES];
    GArray *copies;
    uint32_t first_free;
};

/* What the model needs to know of a thread. */
struct life {
    uint64_t start_ns;
    uint32_t creator;
    bool ended;
};

struct outcome {
    bool moved;
    bool depends;       /* On another thread's use of the same bytes. */
    struct touch rival; /* If either, the last access of the thread that had the line or the bytes. */
};

struct lines *lines_new(void);
void lines_free(struct lines *lines);

struct line *lines_find_page(struct lines *lines, uint64_t number);

static inline struct line *lines_at(struct lines *lines, uint64_t address)
{
    uint64_t number = address / LINE_BYTES / PAGE_LINES;
    struct recent_page *recent = &lines->recent[number % RECENT_PAGES];
    if (G_UNLIKELY(recent->number != number))
        *recent = (struct recent_page){number, lines_find_page(lines, number)};
    return &recent->lines[address / LINE_BYTES % PAGE_LINES];
}

static inline uint64_t byte_mask(unsigned offset, unsigned size)
{
    return UINT64_MAX >> (LINE_BYTES - size) << offset;
}

/* Takes the access in, and returns true, if it is of no concern to any other thread. */
static inline bool line_touch_alone(struct line *line, struct touch touch)
{
    struct copy *copy = &line->latest;
    uint64_t mask = byte_mask(touch.offset, touch.size);
    if (copy->last.thread != touch.thread || !copy->valid ||
        (copy->next && (mask & ~(touch.writes ? line->sole : copy->used))))
        return false;
    copy->last = touch;
    copy->used |= mask;
    copy->written |= mask & -(uint64_t)touch.writes;
    return true;
}

/* Afterwards `line->latest` is the thread's copy. `lives` is by thread. */
struct outcome lines_touch(struct lines *lines, struct line *line, const struct touch *touch,
                           const struct life *lives);
/* The memory is no longer what it was. */
void lines_forget(struct lines *lines, uint64_t address, uint64_t size);

#endif

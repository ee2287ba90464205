/* lines.h: which threads hold each cache line of one address space, and which of its bytes they have used.
 * Every thread has a cache of its own that never overflows. Use it from one thread at a time. */
#ifndef FURROW_ANALYSIS_SHARING_LINES_H
#define FURROW_ANALYSIS_SHARING_LINES_H

#include "analysis/sharing/sharers.h"
#include "base/map64.h"

enum { PAGE_LINES = 64, RECENT_PAGES = 256 };

struct line_holders {
    struct line_copy latest; /* Of the thread that touched it last. */
    uint64_t sole;           /* What that thread has written since another touched the line. */
    uint32_t others;         /* The group of the other copies. */
    uint32_t report;         /* The caller's; it goes back to 0 when some of the line's memory is reused. */
};

struct line_table {
    struct map64 pages; /* To arrays of PAGE_LINES lines. */
    struct recent_page {
        uint64_t number;
        struct line_holders *lines;
    } recent[RECENT_PAGES];
    struct sharers *sharers;
};

struct line_table *lines_new(const struct thread_lifetimes *lifetimes); /* Borrows them. */
void lines_free(struct line_table *lines);

struct line_holders *lines_find_page(struct line_table *lines, uint64_t number);

static inline struct line_holders *lines_at(struct line_table *lines, uint64_t address)
{
    uint64_t number = address / LINE_BYTES / PAGE_LINES;
    struct recent_page *recent = &lines->recent[number % RECENT_PAGES];
    if (G_UNLIKELY(recent->number != number))
        *recent = (struct recent_page){number, lines_find_page(lines, number)};
    return &recent->lines[address / LINE_BYTES % PAGE_LINES];
}

/* Takes the access in, and returns true, if it is of no concern to any other thread. */
static inline bool line_touch_alone(struct line_holders *line, struct line_touch touch)
{
    struct line_copy *copy = &line->latest;
    uint64_t mask = byte_mask(touch.offset, touch.size);
    if (copy->last.thread != touch.thread || !copy->valid ||
        (line->others && (mask & ~(touch.writes ? line->sole : copy->used))))
        return false;
    copy->last = touch;
    copy->used |= mask;
    copy->written |= mask & -(uint64_t)touch.writes;
    return true;
}

/* Afterwards `line->latest` is the thread's copy. */
struct touch_outcome lines_touch(struct line_table *lines, struct line_holders *line,
                                 const struct line_touch *touch);
/* Drops all that is known of a range whose memory was freed or mapped anew. */
void lines_forget(struct line_table *lines, uint64_t address, uint64_t size);

#endif

/* lines.h: which threads hold each cache line of one address space, and which of its bytes they have used.
 * Every thread has a cache of its own that never overflows. Use it from one thread at a time. */
#ifndef FURROW_ANALYSIS_SHARING_LINES_H
#define FURROW_ANALYSIS_SHARING_LINES_H

#include "analysis/sharing/sharers.h"
#include "base/map64.h"

enum { PAGE_LINES = 64, RECENT_PAGES = 256 };

struct line {
    struct copy latest; /* Of the thread that touched it last. */
    uint64_t sole;      /* What that thread has written since another touched the line. */
    uint32_t others;    /* The group of the other copies. */
    uint32_t report;    /* The caller's; it goes back to 0 when some of the line's memory is reused. */
};

struct lines {
    struct map64 pages; /* To arrays of PAGE_LINES lines. */
    struct recent_page {
        uint64_t number;
        struct line *lines;
    } recent[RECENT_PAGES];
    struct sharers *sharers;
};

struct lines *lines_new(const struct lives *lives); /* Borrows them. */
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

/* Takes the access in, and returns true, if it is of no concern to any other thread. */
static inline bool line_touch_alone(struct line *line, struct touch touch)
{
    struct copy *copy = &line->latest;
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
struct outcome lines_touch(struct lines *lines, struct line *line, const struct touch *touch);
/* The memory is no longer what it was. */
void lines_forget(struct lines *lines, uint64_t address, uint64_t size);

#endif

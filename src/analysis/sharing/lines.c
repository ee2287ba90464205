#include "analysis/sharing/lines.h"

enum { PAGE_BYTES = LINE_BYTES * PAGE_LINES };

struct line_table *lines_new(const struct thread_lifetimes *lifetimes)
{
    struct line_table *lines = g_new0(struct line_table, 1);
    lines->sharers = sharers_new(lifetimes);
    for (size_t i = 0; i < RECENT_PAGES; i++)
        lines->recent[i].number = UINT64_MAX;
    return lines;
}

static struct line_holders *page_of(uint64_t value)
{
    return (struct line_holders *)(uintptr_t)value;
}

void lines_free(struct line_table *lines)
{
    for (size_t i = 0; i < lines->pages.capacity; i++)
        g_free(page_of(lines->pages.entries[i].value));
    map64_clear(&lines->pages);
    sharers_free(lines->sharers);
    g_free(lines);
}

struct line_holders *lines_find_page(struct line_table *lines, uint64_t number)
{
    uint64_t *page = map64_at(&lines->pages, number);
    if (*page == 0)
        *page = (uintptr_t)g_new0(struct line_holders, PAGE_LINES);
    return page_of(*page);
}

static void make_latest(struct line_table *lines, struct line_holders *line, uint32_t thread)
{
    struct line_copy own = {.last.thread = thread, .exists = true};
    if (line->others)
        sharers_take(lines->sharers, line->others, thread, &own);
    own.charged = false;
    if (line->latest.exists)
        line->others = sharers_add(lines->sharers, line->others, &line->latest);
    line->latest = own;
    line->sole = 0;
}

struct touch_outcome lines_touch(struct line_table *lines, struct line_holders *line,
                                 const struct line_touch *touch)
{
    struct line_copy *own = &line->latest;
    if (!own->exists || own->last.thread != touch->thread)
        make_latest(lines, line, touch->thread);
    uint64_t mask = byte_mask(touch->offset, touch->size);
    struct touch_outcome outcome = {0};
    if (line->others)
        line->others = sharers_meet(lines->sharers, line->others, own, touch, &outcome);
    /* A read and then a write fetch the line once. */
    outcome.moved &= !own->charged;
    own->charged |= outcome.moved;
    own->valid = true;
    own->last = *touch;
    own->used |= mask;
    own->written |= touch->writes ? mask : 0;
    line->sole |= touch->writes ? mask : 0;
    return outcome;
}

static void forget_bytes(struct line_table *lines, struct line_holders *line, uint64_t mask)
{
    if (line->others)
        line->others = sharers_forget(lines->sharers, line->others, mask);
    line->latest.thought_false = false;
    line->latest.written &= ~mask;
    line->latest.used &= ~mask;
    if (!line->latest.used)
        line->latest = (struct line_copy){0};
    line->sole = 0;
    line->report = 0;
}

/* From `first` to `last`, both included, as far as they lie in that page. */
static void forget_in_page(struct line_table *lines, struct map64_entry page, uint64_t first, uint64_t last)
{
    uint64_t base = page.key * PAGE_BYTES;
    if (page.value == 0 || last < base || first > base + PAGE_BYTES - 1)
        return;
    unsigned end = (unsigned)MIN(last - base, PAGE_BYTES - 1) + 1;
    for (unsigned at = (unsigned)(MAX(first, base) - base), size; at < end; at += size) {
        size = MIN(end - at, LINE_BYTES - at % LINE_BYTES);
        forget_bytes(lines, &page_of(page.value)[at / LINE_BYTES], byte_mask(at % LINE_BYTES, size));
    }
}

void lines_forget(struct line_table *lines, uint64_t address, uint64_t size)
{
    if (size == 0)
        return;
    uint64_t last = address + MIN(size - 1, UINT64_MAX - address);
    if (size / PAGE_BYTES > lines->pages.capacity) {
        for (size_t i = 0; i < lines->pages.capacity; i++)
            forget_in_page(lines, lines->pages.entries[i], address, last);
        return;
    }
    for (uint64_t number = address / PAGE_BYTES; number <= last / PAGE_BYTES; number++)
        forget_in_page(lines, (struct map64_entry){number, map64_get(&lines->pages, number)}, address, last);
}

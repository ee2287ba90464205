#include "analysis/sharing/lines.h"

enum { PAGE_BYTES = LINE_BYTES * PAGE_LINES };

struct lines *lines_new(void)
{
    struct lines *lines = g_new0(struct lines, 1);
    lines->copies = g_array_set_size(g_array_new(false, true, sizeof(struct copy)), 1);
    for (size_t i = 0; i < RECENT_PAGES; i++)
        lines->recent[i].number = UINT64_MAX;
    return lines;
}

static struct line *page_of(uint64_t value)
{
    return (struct line *)(uintptr_t)value;
}

void lines_free(struct lines *lines)
{
    for (size_t i = 0; i < lines->pages.capacity; i++)
        g_free(page_of(lines->pages.entries[i].value));
    map64_clear(&lines->pages);
    g_array_unref(lines->copies);
    g_free(lines);
}

struct line *lines_find_page(struct lines *lines, uint64_t number)
{
    uint64_t *page = map64_at(&lines->pages, number);
    if (*page == 0)
        *page = (uintptr_t)g_new0(struct line, PAGE_LINES);
    return page_of(*page);
}

static struct copy *copy_at(const struct lines *lines, uint32_t index)
{
    return &g_array_index(lines->copies, struct copy, index);
}

static void drop_copy(struct lines *lines, uint32_t *link)
{
    uint32_t index = *link;
    *link = copy_at(lines, index)->next;
    copy_at(lines, index)->next = lines->first_free;
    lines->first_free = index;
}

static void make_latest(struct lines *lines, struct line *line, uint32_t thread)
{
    struct copy own = {.last.thread = thread, .exists = true};
    for (uint32_t *link = &line->latest.next; *link; link = &copy_at(lines, *link)->next) {
        if (copy_at(lines, *link)->last.thread == thread) {
            own = *copy_at(lines, *link);
            drop_copy(lines, link);
            break;
        }
    }
    own.next = line->latest.next;
    own.charged = false;
    if (line->latest.exists) {
        if (lines->first_free == 0)
            lines->first_free = g_array_set_size(lines->copies, lines->copies->len + 1)->len - 1;
        own.next = lines->first_free;
        lines->first_free = copy_at(lines, own.next)->next;
        *copy_at(lines, own.next) = line->latest;
    }
    line->latest = own;
    line->sole = 0;
}

/* Handing data to a new thread, and collecting it from one that has ended, happen once and are no sharing. */
static bool is_rival(const struct copy *other, uint32_t thread, const struct life *lives)
{
    const struct life *life = &lives[other->last.thread];
    return other->last.time_ns >= lives[thread].start_ns && !(life->ended && life->creator == thread);
}

static void weigh(const struct copy *own, const struct copy *other, const struct touch *touch,
                  struct outcome *outcome)
{
    uint64_t mask = byte_mask(touch->offset, touch->size);
    bool moves = touch->writes ? other->valid : !own->valid && other->written;
    bool depends = mask & (touch->writes ? other->used : other->written & ~own->used);
    if (!outcome->depends && (depends || (moves && !outcome->moved)))
        outcome->rival = other->last;
    outcome->moved |= moves;
    outcome->depends |= depends;
}

struct outcome lines_touch(struct lines *lines, struct line *line, const struct touch *touch,
                           const struct life *lives)
{
    struct copy *own = &line->latest;
    if (!own->exists || own->last.thread != touch->thread)
        make_latest(lines, line, touch->thread);
    uint64_t mask = byte_mask(touch->offset, touch->size);
    struct outcome outcome = {0};
    for (uint32_t *link = &own->next; *link;) {
        struct copy *other = copy_at(lines, *link);
        if (is_rival(other, touch->thread, lives))
            weigh(own, other, touch, &outcome);
        if (touch->writes) {
            other->valid = other->thought_false = false;
            other->used &= ~mask;
            other->written &= ~mask;
        }
        if (!other->written && (!other->used || lives[other->last.thread].ended))
            drop_copy(lines, link);
        else
            link = &other->next;
    }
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

/* Returns whether the thread has used any other bytes. */
static bool forget_in_copy(struct copy *copy, uint64_t mask)
{
    copy->thought_false = false;
    copy->written &= ~mask;
    copy->used &= ~mask;
    return copy->used;
}

static void forget_bytes(struct lines *lines, struct line *line, uint64_t mask)
{
    for (uint32_t *link = &line->latest.next; *link;) {
        if (forget_in_copy(copy_at(lines, *link), mask))
            link = &copy_at(lines, *link)->next;
        else
            drop_copy(lines, link);
    }
    if (!forget_in_copy(&line->latest, mask))
        line->latest = (struct copy){.next = line->latest.next};
    line->sole = 0;
    line->report = 0;
}

/* From `first` to `last`, both included, as far as they lie in that page. */
static void forget_in_page(struct lines *lines, struct map64_entry page, uint64_t first, uint64_t last)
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

void lines_forget(struct lines *lines, uint64_t address, uint64_t size)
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

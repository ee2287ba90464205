#include "analysis/races/detector/clock.h"

static void release_page(struct clock_page *page)
{
    if (page && --page->references == 0)
        g_free(page);
}

void clock_clear(struct clock *clock)
{
    for (uint32_t i = 0; i < clock->page_count; i++)
        release_page(clock->pages[i]);
    g_free(clock->times);
    g_free(clock->pages);
    *clock = (struct clock){0};
}

static inline void widen(struct clock *clock, uint32_t count, uint32_t page_count)
{
    if (count > clock->count) {
        clock->times = g_renew(uint64_t, clock->times, count);
        while (clock->count < count)
            clock->times[clock->count++] = 0;
    }
    if (page_count > clock->page_count) {
        clock->pages = g_renew(struct clock_page *, clock->pages, page_count);
        while (clock->page_count < page_count)
            clock->pages[clock->page_count++] = NULL;
    }
}

/* Returns the times of a page that no other clock has. */
static uint64_t *own_page(struct clock_page **place)
{
    if (!*place || (*place)->references > 1) {
        struct clock_page *copy = g_new0(struct clock_page, 1);
        if (*place)
            *copy = **place;
        copy->references = 1;
        release_page(*place);
        *place = copy;
    }
    return (*place)->times;
}

void clock_set(struct clock *clock, uint32_t slot, uint64_t time)
{
    if (slot < PAGE_SLOTS) {
        widen(clock, slot + 1, 0);
        clock->times[slot] = time;
    } else {
        widen(clock, 0, slot / PAGE_SLOTS + 1);
        own_page(&clock->pages[slot / PAGE_SLOTS])[slot % PAGE_SLOTS] = time;
    }
}

static void join_times(uint64_t *times, const uint64_t *others, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        times[i] = MAX(times[i], others[i]);
}

/* Times are far below 2^63, so the sign of a difference compares them. */
static bool knows_as_much(const struct clock_page *page, const struct clock_page *other)
{
    uint64_t differences = 0;
    for (unsigned i = 0; i < PAGE_SLOTS; i++)
        differences |= page->times[i] - other->times[i];
    return differences >> 63 == 0;
}

static void join_page(struct clock_page **place, struct clock_page *other)
{
    if (!*place || knows_as_much(other, *place)) {
        other->references++;
        release_page(*place);
        *place = other;
    } else if (!knows_as_much(*place, other)) {
        join_times(own_page(place), other->times, PAGE_SLOTS);
    }
}

void clock_join(struct clock *clock, const struct clock *other)
{
    widen(clock, other->count, other->page_count);
    join_times(clock->times, other->times, other->count);
    for (uint32_t i = 0; i < other->page_count; i++) {
        if (other->pages[i] && other->pages[i] != clock->pages[i])
            join_page(&clock->pages[i], other->pages[i]);
    }
}

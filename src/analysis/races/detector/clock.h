/* clock.h: vector clocks. Each running thread has a *slot*, which a later thread may take over. An *epoch* is
 * a slot and a time; times come from one counter for the whole process, so no two epochs share one.
 *
 * A clock keeps its first slots in an array of its own, and the rest in pages that it shares with other
 * clocks until it changes them. Thousands of threads therefore do not cost thousands of times each. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_CLOCK_H
#define FURROW_ANALYSIS_RACES_DETECTOR_CLOCK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { SLOT_BITS = 14, MAX_SLOTS = 1 << SLOT_BITS, PAGE_SLOTS = 64 };

static inline uint64_t epoch_of(uint32_t slot, uint64_t time)
{
    return time << SLOT_BITS | slot;
}

static inline uint32_t epoch_slot(uint64_t epoch)
{
    return epoch % MAX_SLOTS;
}

static inline uint64_t epoch_time(uint64_t epoch)
{
    return epoch >> SLOT_BITS;
}

/* In the same slot, and not earlier. */
static inline bool epoch_follows(uint64_t epoch, uint64_t from_epoch)
{
    return epoch_slot(epoch) == epoch_slot(from_epoch) && epoch >= from_epoch;
}

struct clock_page {
    size_t references;
    uint64_t times[PAGE_SLOTS];
};

/* All zeros knows nothing. */
struct clock {
    uint64_t *times;           /* Up to PAGE_SLOTS. */
    struct clock_page **pages; /* By slot over PAGE_SLOTS. The first is NULL, like any that knows nothing. */
    uint32_t count, page_count;
};

void clock_clear(struct clock *clock);
void clock_set(struct clock *clock, uint32_t slot, uint64_t time);
void clock_join(struct clock *clock, const struct clock *other);

static inline uint64_t clock_time(const struct clock *clock, uint32_t slot)
{
    if (G_LIKELY(slot < clock->count))
        return clock->times[slot];
    const struct clock_page *page =
        slot / PAGE_SLOTS < clock->page_count ? clock->pages[slot / PAGE_SLOTS] : NULL;
    return page ? page->times[slot % PAGE_SLOTS] : 0;
}

static inline bool clock_knows(const struct clock *clock, uint64_t epoch)
{
    return clock_time(clock, epoch_slot(epoch)) >= epoch_time(epoch);
}

static inline void clock_learn(struct clock *clock, uint64_t epoch)
{
    if (!clock_knows(clock, epoch))
        clock_set(clock, epoch_slot(epoch), epoch_time(epoch));
}

#endif

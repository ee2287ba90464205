/* clock.h: vector clocks. Each running thread has a *slot*, which a later thread may take over. An *epoch* is
 * a slot and a time; times come from one counter for the whole process, so no two epochs share one. */
#ifndef FURROW_ANALYSIS_RACES_CLOCK_H
#define FURROW_ANALYSIS_RACES_CLOCK_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { SLOT_BITS = 14, MAX_SLOTS = 1 << SLOT_BITS };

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

/* All zeros knows nothing. */
struct clock {
    uint64_t *times;
    uint32_t count;
};

static inline void clock_clear(struct clock *clock)
{
    g_free(clock->times);
    *clock = (struct clock){0};
}

static inline void clock_widen(struct clock *clock, uint32_t count)
{
    if (count <= clock->count)
        return;
    clock->times = g_renew(uint64_t, clock->times, count);
    memset(clock->times + clock->count, 0, (count - clock->count) * sizeof *clock->times);
    clock->count = count;
}

static inline uint64_t clock_time(const struct clock *clock, uint32_t slot)
{
    return slot < clock->count ? clock->times[slot] : 0;
}

static inline bool clock_knows(const struct clock *clock, uint64_t epoch)
{
    return clock_time(clock, epoch_slot(epoch)) >= epoch_time(epoch);
}

static inline void clock_learn(struct clock *clock, uint64_t epoch)
{
    clock_widen(clock, epoch_slot(epoch) + 1);
    clock->times[epoch_slot(epoch)] = MAX(clock->times[epoch_slot(epoch)], epoch_time(epoch));
}

static inline void clock_join(struct clock *clock, const struct clock *other)
{
    clock_widen(clock, other->count);
    for (uint32_t i = 0; i < other->count; i++)
        clock->times[i] = MAX(clock->times[i], other->times[i]);
}

#endif

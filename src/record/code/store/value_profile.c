#include "record/code/store/value_profile.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    LEAST_SAMPLES = 48,
    SAMPLES_A_PERIOD = 32,
    LEAST_PERIODS = 3,
    ENOUGH_PERIODS = 12,
    SAMPLES_A_MISS = 128, /* A guard that fails costs as much as some dozens save that hold. */
    MODULE_REACH = 1 << 26,
};

#define GET(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define SET(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

static uint64_t distance_between(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static void take_first_sample(struct value_profile *profile, const uint64_t *values, unsigned number)
{
    struct sampled_value *sampled = &profile->values[number];
    unsigned base = number;
    uint64_t nearest = INT32_MAX / BLOCK_MAX_VALUES;
    for (unsigned i = 0; i < number; i++) {
        uint64_t distance = distance_between(values[i], values[number]);
        if (distance < nearest && profile->values[i].site.number != REGISTER_ZERO) {
            nearest = distance;
            base = i;
        }
    }
    SET(sampled->constant, values[number]);
    SET(sampled->distance, (int32_t)(values[number] - values[base]));
    SET(sampled->base, base);
    SET(sampled->constant_misses, 0);
    SET(sampled->distance_misses, 0);
}

static bool wants_sample(struct value_profile *profile, uint8_t period)
{
    unsigned period_count = GET(profile->period_count), samples = GET(profile->period_samples);
    if (period_count == 0 || (GET(profile->period) != period && period_count < ENOUGH_PERIODS)) {
        SET(profile->period, period);
        SET(profile->period_count, period_count + 1);
        samples = 0;
    }
    if (samples >= SAMPLES_A_PERIOD)
        return false;
    SET(profile->period_samples, samples + 1);
    return true;
}

void value_profile_add(struct value_profile *profile, uint8_t period, const uint64_t *values, unsigned count)
{
    if (count == 0 || !wants_sample(profile, period))
        return;
    for (unsigned i = 0; i < count; i++) {
        struct sampled_value *sampled = &profile->values[i];
        unsigned samples = GET(sampled->samples);
        if (samples == 0)
            take_first_sample(profile, values, i);
        uint64_t distance = values[i] - values[GET(sampled->base)];
        SET(sampled->constant_misses, GET(sampled->constant_misses) + (values[i] != GET(sampled->constant)));
        SET(sampled->distance_misses,
            GET(sampled->distance_misses) + (distance != (uint64_t)(int64_t)GET(sampled->distance)));
        SET(sampled->samples, samples + 1);
    }
}

bool value_profile_is_full(const struct value_profile *profile)
{
    return GET(profile->period_count) >= ENOUGH_PERIODS;
}

void value_profile_restart(struct value_profile *profile)
{
    SET(profile->period_count, 0);
    for (unsigned i = 0; i < BLOCK_MAX_VALUES; i++) {
        SET(profile->values[i].samples, 0);
        SET(profile->values[i].constant, 0);
        SET(profile->values[i].distance, 0);
    }
}

/* An address near the code probably lies in its module, and moves with it. */
static struct guess guess_constant(struct value_site site, uint64_t constant, uint64_t block_pc)
{
    bool moves = block_pc > UINT32_MAX && distance_between(constant, block_pc) < MODULE_REACH;
    return (struct guess){
        site, {0, moves ? REGISTER_PC : REGISTER_ZERO}, (int64_t)(constant - (moves ? block_pc : 0))};
}

unsigned value_profile_guess(const struct value_profile *profile, uint64_t block_pc, struct guess *guesses)
{
    const struct guess *guess_of[BLOCK_MAX_VALUES] = {0};
    unsigned count = 0;
    if (GET(profile->period_count) < LEAST_PERIODS)
        return 0;
    for (unsigned i = 0; i < BLOCK_MAX_VALUES; i++) {
        const struct sampled_value *sampled = &profile->values[i];
        unsigned samples = GET(sampled->samples), base = GET(sampled->base);
        if (samples < LEAST_SAMPLES || sampled->site.number == REGISTER_ZERO)
            continue;
        struct guess guess = {sampled->site, profile->values[base].site, GET(sampled->distance)};
        if (GET(sampled->constant_misses) <= samples / SAMPLES_A_MISS) {
            guess = guess_constant(sampled->site, GET(sampled->constant), block_pc);
        } else if (base == i || GET(sampled->distance_misses) > samples / SAMPLES_A_MISS) {
            continue;
        } else if (guess_of[base]) {
            guess.base = guess_of[base]->base;
            guess.constant = (int64_t)((uint64_t)guess.constant + (uint64_t)guess_of[base]->constant);
        }
        guesses[count] = guess;
        guess_of[i] = &guesses[count++];
    }
    return count;
}

/* value_profile.h: finds the values of a hot block's records that are a constant, or a constant away from an
 * earlier value of the same record. The first sample of a value sets both candidates, and later ones test
 * them. The encoder's workers add samples without a lock; a race can only make a guess wrong. */
#ifndef FURROW_RECORD_CODE_STORE_VALUE_PROFILE_H
#define FURROW_RECORD_CODE_STORE_VALUE_PROFILE_H

#include "translate/plan/advice.h"

struct sampled_value {
    _Atomic uint64_t constant;
    _Atomic int32_t distance; /* From the earlier value that was nearest. */
    _Atomic uint16_t samples, constant_misses, distance_misses;
    _Atomic uint8_t base; /* That value's number; its own if there is none. */
    struct value_site
        site; /* Its number is REGISTER_ZERO unless the value is a register before an instruction. */
};

/* Values that change from time to time look constant within one chunk. So only a few samples of each period
 * count, and guesses need several periods. */
struct value_profile {
    _Atomic uint8_t period, period_samples, period_count;
    struct sampled_value values[BLOCK_MAX_VALUES];
};

void value_profile_add(struct value_profile *profile, uint8_t period, const uint64_t *values, unsigned count);
bool value_profile_is_full(const struct value_profile *profile);
void value_profile_restart(struct value_profile *profile); /* It keeps nothing of the samples. */

/* Stores up to BLOCK_MAX_VALUES guesses, and returns their number. No guess is the base of another. */
unsigned value_profile_guess(const struct value_profile *profile, uint64_t block_pc, struct guess *guesses);

#endif

/* strata.h: the cut that makes paths, applied to a track's paths. A path's repeats in a row count as one
 * item, however many they are, so an inner loop is one step of the loop around it:
 *
 *     P Q Q Q R P Q Q R     gives     PQR twice, in which Q ran 5 times */
#ifndef FURROW_ANALYSIS_FLOW_STRATA_H
#define FURROW_ANALYSIS_FLOW_STRATA_H

#include "analysis/flow/path_profile.h"

/* Like path_profile_rank. The items of a stratum are the ids of paths. */
GArray *strata_rank(const struct path_profile *profile, size_t top);
size_t strata_count(const struct strata *strata);
/* For each of the stratum's paths, how often it ran there in all. */
const uint64_t *strata_repeats(const struct strata *strata, const struct path *stratum);

/* The rest is for the profile. */

struct open_stratum {
    GArray *paths, *repeats;
};

struct strata *strata_new(void);
void strata_free(struct strata *strata); /* Accepts NULL. */

/* `open` is the track's, and starts as zeros. All paths' ids are below `limit`. */
void strata_add(struct strata *strata, struct open_stratum *open, const struct cut *paths, size_t count,
                uint32_t limit);
void strata_end(struct strata *strata, struct open_stratum *open);

#endif

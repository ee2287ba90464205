/* path_profile.h: the path profile. A path is a run of a track's basic blocks that ends just before one would
 * repeat. Every instruction is in exactly one. Memory follows the number of distinct paths. Use a profile
 * from one thread at a time.
 *
 *     struct path_profile *profile = path_profile_new(arch, &(struct path_options){0});
 *     for (const struct batch *batch; (batch = scan_next(scan));)       with PATHS_SCAN_REQUEST
 *         path_profile_add(profile, batch);
 *     path_profile_finish(profile);
 *     GArray *hottest = path_profile_rank(profile, 10); */
#ifndef FURROW_ANALYSIS_FLOW_PATH_PROFILE_H
#define FURROW_ANALYSIS_FLOW_PATH_PROFILE_H

#include "analysis/flow/tracks.h"

#define PATHS_SCAN_REQUEST TRACKS_SCAN_REQUEST

/* A path that ran `repeats` times in a row. The next pass may be of the same path. */
struct path_pass {
    const struct path *path; /* Its items are the ids of basic blocks. */
    uint64_t repeats;
    uint32_t thread;
    uint64_t instr; /* Of its first instruction. */
};

struct path_options {
    bool by_pc; /* As in struct basic_blocks. */
    bool strata;
    /* If not NULL, it gets each thread's passes as they end; so a handler's come before the one that they
     * interrupted. */
    void (*on_pass)(void *context, const struct path_pass *pass);
    void *context;
};

/* The profile owns all of this. Counts are right once it is finished. */
struct path_profile {
    struct basic_blocks blocks;
    struct path_set paths;
    uint64_t instructions, passes;
    struct strata *strata; /* See strata.h; NULL unless asked for. */
    struct path_reader *reader;
};

struct path_profile *path_profile_new(const struct arch *arch, const struct path_options *options);
void path_profile_free(struct path_profile *profile); /* Accepts NULL. */

void path_profile_add(struct path_profile *profile, const struct batch *batch);
/* Ends the open paths. Nothing can be added after it. */
void path_profile_finish(struct path_profile *profile);

static inline const struct path *path_profile_path(const struct path_profile *profile, uint32_t id)
{
    return profile->paths.paths->pdata[id];
}

/* A path, a group of rotations or a stratum, with its totals. */
struct ranked_path {
    const struct path *path;
    uint64_t count, instructions;
    GPtrArray *rotations; /* Of a group: its paths, the most frequent first. `path` is that one. */
};

/* These return the first `top` of struct ranked_path, or all for 0: the most instructions first. The caller
 * frees the array. */
GArray *path_profile_rank(const struct path_profile *profile, size_t top);
/* Paths that are rotations of one cycle count as one. *groups is how many there are in all. */
GArray *path_profile_rank_cycles(const struct path_profile *profile, size_t top, size_t *groups);

#endif

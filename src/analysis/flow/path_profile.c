#include "analysis/flow/path_profile.h"

#include "analysis/flow/shortcuts.h"
#include "analysis/flow/strata.h"

struct path_reader {
    struct path_options options;
    struct tracks *tracks;
    struct cutter *cutter;
    struct shortcuts *shortcuts; /* NULL if the order of passes is needed. */
};

/* A track's state. */
struct open_path {
    GArray *blocks;
    uint64_t instr;
    struct open_stratum stratum;
};

static inline void count_path(void *context, struct path *path, uint64_t passes)
{
    struct path_profile *profile = context;
    if (path->instructions == 0)
        path->instructions = basic_blocks_instructions(&profile->blocks, path->items, path->length);
    path->count += passes;
}

/* Returns the number of the instruction after the last of them. */
static uint64_t count_passes(struct path_profile *profile, struct track *track, const struct cut *cuts,
                             size_t count, uint64_t instr)
{
    const struct path_options *options = &profile->reader->options;
    for (const struct cut *cut = cuts; cut < cuts + count; cut++) {
        count_path(profile, cut->path, cut->repeats);
        if (options->on_pass)
            options->on_pass(options->context,
                             &(struct path_pass){cut->path, cut->repeats, track->thread, instr});
        instr += cut->repeats * cut->path->instructions;
    }
    struct open_path *open = track->state;
    if (profile->strata && count)
        strata_add(profile->strata, &open->stratum, cuts, count, profile->paths.paths->len);
    return instr;
}

static void end_path(struct path_profile *profile, struct track *track)
{
    struct open_path *open = track->state;
    struct path *path = path_set_intern(&profile->paths, (uint32_t *)open->blocks->data, open->blocks->len);
    count_passes(profile, track, &(struct cut){path, 1}, 1, open->instr);
    g_array_set_size(open->blocks, 0);
}

/* A block that the track's end cuts short has an id of its own, yet it may be the start of a repeat. */
static bool starts_to_repeat(const struct basic_blocks *blocks, const GArray *open, uint32_t id)
{
    const struct basic_block *block = basic_block(blocks, id);
    for (guint i = 0; block->transfer == TRANSFER_NONE && i < open->len; i++) {
        struct code_address at = basic_block(blocks, g_array_index(open, uint32_t, i))->at;
        if (at.module == block->at.module && at.address == block->at.address)
            return true;
    }
    return false;
}

static struct open_path *open_path_of(struct track *track, uint64_t instr)
{
    if (!track->state) {
        struct open_path *open = track->state = g_new(struct open_path, 1);
        *open = (struct open_path){.blocks = g_array_new(false, false, sizeof(uint32_t)), .instr = instr};
    }
    return track->state;
}

static bool take_runs(void *context, struct track *track, GArray *parts, const struct batch *batch)
{
    struct path_profile *profile = context;
    return shortcuts_take(profile->reader->shortcuts, open_path_of(track, 0)->blocks, parts, batch->flow.runs,
                          batch->flow.run_count);
}

static void take_blocks(void *context, struct track *track, const uint32_t *ids, size_t count, uint64_t instr)
{
    struct path_profile *profile = context;
    struct open_path *open = open_path_of(track, instr);
    if (count == 1 && starts_to_repeat(&profile->blocks, open->blocks, ids[0])) {
        end_path(profile, track);
        open->instr = instr;
    }
    size_t earlier = open->blocks->len, cut_count = 0;
    const struct cut *cuts =
        cutter_cut(profile->reader->cutter, open->blocks, ids, count, profile->blocks.all->len, &cut_count);
    if (cut_count == 0)
        return;
    /* Handlers may have run since the first path began, so the second is placed from this batch. */
    count_passes(profile, track, cuts, 1, open->instr);
    instr += basic_blocks_instructions(&profile->blocks, ids, cuts[0].path->length - earlier);
    open->instr = count_passes(profile, track, cuts + 1, cut_count - 1, instr);
}

static void end_track(void *context, struct track *track)
{
    struct path_profile *profile = context;
    struct open_path *open = track->state;
    end_path(profile, track);
    if (profile->strata)
        strata_end(profile->strata, &open->stratum);
    g_array_unref(open->blocks);
    g_free(open);
}

struct path_profile *path_profile_new(const struct arch *arch, const struct path_options *options)
{
    struct path_profile *profile = g_new0(struct path_profile, 1);
    basic_blocks_init(&profile->blocks, options->by_pc);
    path_set_init(&profile->paths);
    profile->strata = options->strata ? strata_new() : NULL;
    struct path_reader *reader = profile->reader = g_new0(struct path_reader, 1);
    reader->options = *options;
    reader->cutter = cutter_new(&profile->paths);
    if (!options->strata && !options->on_pass)
        reader->shortcuts = shortcuts_new(&profile->blocks, reader->cutter, count_path, profile);
    reader->tracks = tracks_new(
        arch, &profile->blocks,
        &(struct track_sink){take_blocks, end_track, profile, reader->shortcuts ? take_runs : NULL});
    return profile;
}

void path_profile_add(struct path_profile *profile, const struct batch *batch)
{
    tracks_add(profile->reader->tracks, batch);
}

void path_profile_finish(struct path_profile *profile)
{
    tracks_finish(profile->reader->tracks);
    g_clear_pointer(&profile->reader->shortcuts, shortcuts_finish);
    for (guint id = 0; id < profile->paths.paths->len; id++) {
        const struct path *path = path_profile_path(profile, id);
        profile->passes += path->count;
        profile->instructions += path->count * path->instructions;
    }
    cutter_free(profile->reader->cutter);
    g_clear_pointer(&profile->reader, g_free);
}

void path_profile_free(struct path_profile *profile)
{
    if (!profile)
        return;
    if (profile->reader)
        path_profile_finish(profile);
    strata_free(profile->strata);
    path_set_clear(&profile->paths);
    basic_blocks_clear(&profile->blocks);
    g_free(profile);
}

#include "analysis/paths/paths.h"

#include "analysis/paths/strata.h"

struct path_reader {
    struct path_options options;
    struct tracks *tracks;
    struct cutter *cutter;
};

/* A track's state. */
struct open_path {
    GArray *blocks;
    uint64_t instr;
    struct open_stratum stratum;
};

/* Returns the number of the instruction after the last of them. */
static uint64_t count_passes(struct path_profile *profile, struct track *track, const struct cut *cuts,
                             size_t count, uint64_t instr)
{
    const struct path_options *options = &profile->reader->options;
    uint64_t start = instr, passes = 0;
    for (const struct cut *cut = cuts; cut < cuts + count; cut++) {
        struct path *path = cut->path;
        if (path->count == 0)
            path->instructions = basic_blocks_instructions(&profile->blocks, path->items, path->length);
        path->count += cut->repeats;
        passes += cut->repeats;
        if (options->on_pass)
            options->on_pass(options->context, &(struct path_pass){path, cut->repeats, track->thread, instr});
        instr += cut->repeats * path->instructions;
    }
    profile->instructions += instr - start;
    profile->passes += passes;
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

static void take_blocks(void *context, struct track *track, const uint32_t *ids, size_t count, uint64_t instr)
{
    struct path_profile *profile = context;
    struct open_path *open = track->state;
    if (!open) {
        open = track->state = g_new(struct open_path, 1);
        *open = (struct open_path){.blocks = g_array_new(false, false, sizeof(uint32_t)), .instr = instr};
    }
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

struct path_profile *path_profile_new(const struct path_options *options)
{
    struct path_profile *profile = g_new0(struct path_profile, 1);
    basic_blocks_init(&profile->blocks, options->by_pc);
    path_set_init(&profile->paths);
    profile->strata = options->strata ? strata_new() : NULL;
    profile->reader = g_new(struct path_reader, 1);
    *profile->reader = (struct path_reader){
        .options = *options,
        .tracks = tracks_new(&profile->blocks, &(struct track_sink){take_blocks, end_track, profile}),
        .cutter = cutter_new(&profile->paths),
    };
    return profile;
}

void path_profile_add(struct path_profile *profile, const struct piece *piece)
{
    tracks_add(profile->reader->tracks, piece);
}

void path_profile_finish(struct path_profile *profile)
{
    tracks_finish(profile->reader->tracks);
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

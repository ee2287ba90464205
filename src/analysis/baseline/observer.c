#include "analysis/baseline/observer.h"

#include "analysis/baseline/survey.h"

#define NO_BLOCK UINT32_MAX

struct observed_block {
    uint32_t start, exit; /* Points; `start` is 0 until the block has run. */
    uint32_t instruction_count;
    uint32_t followers[2]; /* Blocks plus 1. */
    bool trusted, on_paths;
    bool is_new, deviated;
};

/* One of a path's blocks. */
struct mark {
    uint64_t instr;
    uint32_t block;
};

/* A track's state. */
struct track_history {
    uint32_t latest, latest_untrusted; /* Blocks. */
    GArray *points, *marks;            /* Of the open path. */
};

struct observer {
    struct baseline *baseline;
    const struct trace *trace;
    struct observer_options options;
    struct block_survey *survey;
    struct basic_blocks blocks;
    struct tracks *tracks;
    struct cutter *cutter;
    GArray *notes; /* By block. */
    struct buffer batch;
    uint32_t judged_paths; /* Those with lower ids are not new. */
    struct run_summary summary;
};

static struct observed_block *note_of(struct observer *observer, uint32_t block)
{
    return &g_array_index(observer->notes, struct observed_block, block);
}

static void count_news(struct observer *observer, enum novelty level, uint64_t count, uint64_t read)
{
    observer->summary.added[level] += count;
    observer->summary.last_new_at[level] = read;
}

static void report(struct observer *observer, struct deviation deviation, uint32_t from)
{
    deviation.has_from = from != NO_BLOCK;
    if (deviation.has_from)
        deviation.from = basic_block_last(basic_block(&observer->blocks, from));
    if (observer->options.on_deviation)
        observer->options.on_deviation(observer->options.context, &deviation);
}

static bool goes_on_in_new_code(struct observer *observer, const struct track_history *history,
                                struct code_address at)
{
    uint32_t previous = history->latest_untrusted;
    return previous != NO_BLOCK && note_of(observer, previous)->is_new &&
           survey_same_function(observer->survey, basic_block(&observer->blocks, previous)->at, at);
}

/* Returns where the block's new code starts. */
static struct surveyed_block meet_block(struct observer *observer, uint32_t id, uint64_t read)
{
    struct basic_block copy = *basic_block(&observer->blocks, id);
    const struct basic_block *block = &copy;
    if (copy.at.module != NO_MODULE && trace_info(observer->trace)->modules[copy.at.module].is_generated)
        copy.at.module = NO_MODULE; /* Its addresses differ from run to run, named or not. */
    struct surveyed_block found = survey_block(observer->survey, block);
    bool is_boxed = found.trusted && block->transfer != TRANSFER_INDIRECT_CALL;
    *note_of(observer, id) = (struct observed_block){
        .start = baseline_point(observer->baseline, found.start),
        .exit = is_boxed ? POINT_TRUSTED : baseline_point(observer->baseline, found.last),
        .instruction_count = block->instruction_count,
        .trusted = found.trusted,
        .on_paths = !found.trusted && block->at.module != NO_MODULE,
        .is_new = found.new_instructions && !found.trusted,
    };
    if (note_of(observer, id)->is_new)
        count_news(observer, NEW_CODE, found.new_instructions, read);
    return found;
}

/* The point that a track's next edge comes from. The start of a thread or a window is no edge. */
static bool edge_origin(struct observer *observer, const struct track *track, const struct observed_block *to,
                        uint32_t *origin)
{
    const struct track_history *history = track->state;
    if (history->latest == NO_BLOCK) {
        *origin = POINT_SIGNAL;
        return track->by_signal;
    }
    *origin = note_of(observer, history->latest)->exit;
    return *origin != POINT_TRUSTED || !to->trusted;
}

/* `read` counts the instructions of all threads. */
static void judge_step(struct observer *observer, const struct track *track, struct mark mark, uint64_t read)
{
    const struct track_history *history = track->state;
    struct observed_block *note = note_of(observer, mark.block);
    struct surveyed_block found =
        note->start ? (struct surveyed_block){0} : meet_block(observer, mark.block, read);
    uint32_t origin = 0;
    bool is_new_edge = edge_origin(observer, track, note, &origin) &&
                       (*map64_at(&observer->baseline->edges, (uint64_t)origin << 32 | note->start))++ == 0;
    if (is_new_edge)
        count_news(observer, NEW_EDGE, 1, read);
    bool is_new_code = found.new_instructions && (!note->trusted || (is_new_edge && found.first_new == 0));
    if (!is_new_code && !is_new_edge)
        return;

    note->deviated = true;
    if (note->trusted && history->latest_untrusted != NO_BLOCK)
        note_of(observer, history->latest_untrusted)->deviated = true;
    struct deviation deviation = {is_new_code ? NEW_CODE : NEW_EDGE, track->thread, mark.instr,
                                  basic_block(&observer->blocks, mark.block)->at,
                                  .by_signal = origin == POINT_SIGNAL && track->by_signal};
    if (is_new_code) {
        deviation.instr += found.first_new;
        deviation.at.address += found.first_new_offset;
    }
    bool follows = is_new_code ? goes_on_in_new_code(observer, history, deviation.at)
                               : history->latest != NO_BLOCK && note_of(observer, history->latest)->is_new;
    if (!follows)
        report(observer, deviation, history->latest);
}

static void judge_path(struct observer *observer, const struct track *track, const struct path *path,
                       const struct mark *marks)
{
    if (path->id < observer->judged_paths)
        return;
    observer->judged_paths = path->id + 1;
    count_news(observer, NEW_PATH, 1, observer->summary.instructions);
    if (!observer->options.on_deviation)
        return;
    for (uint32_t i = 0; i < path->length; i++) {
        if (note_of(observer, marks[i].block)->deviated)
            return;
    }
    size_t known = baseline_known_prefix(observer->baseline, path->items, path->length);
    const struct mark *mark = &marks[MIN(known, path->length - 1)];
    report(observer,
           (struct deviation){NEW_PATH, track->thread, mark->instr,
                              .at = basic_block(&observer->blocks, mark->block)->at},
           mark == marks ? NO_BLOCK : mark[-1].block);
}

static bool follows_paths(const struct observer *observer)
{
    return !observer->options.on_deviation || observer->summary.added[NEW_PATH] < CHECK_MAX_NEW_PATHS;
}

static void cut_paths(struct observer *observer, const struct track *track, const uint32_t *points,
                      size_t count)
{
    struct track_history *history = track->state;
    size_t cut_count = 0, used = 0;
    const struct cut *cuts = follows_paths(observer)
                                 ? cutter_cut(observer->cutter, history->points, points, count,
                                              observer->baseline->points->len, &cut_count)
                                 : NULL;
    for (size_t i = 0; i < cut_count; i++) {
        judge_path(observer, track, cuts[i].path, &g_array_index(history->marks, struct mark, used));
        used += (size_t)cuts[i].repeats * cuts[i].path->length;
    }
    g_array_set_size(g_array_remove_range(history->marks, 0, (guint)used), history->points->len);
}

/* A signal can make a system call start again. */
static bool is_restart(struct observer *observer, uint32_t from, uint32_t to)
{
    const struct basic_block *first = basic_block(&observer->blocks, from);
    const struct basic_block *second = basic_block(&observer->blocks, to);
    return first->transfer == TRANSFER_SYSCALL && second->instruction_count == 1 &&
           first->at.module == second->at.module && basic_block_last(first).address == second->at.address;
}

/* For a block that is not one of the two latest to follow the one before. Returns false if the block is to be
 * skipped.
 */
static bool take_step(struct observer *observer, const struct track *track, struct mark mark, uint64_t read)
{
    const struct track_history *history = track->state;
    if (history->latest != NO_BLOCK && is_restart(observer, history->latest, mark.block))
        return false;
    judge_step(observer, track, mark, read);
    if (history->latest != NO_BLOCK) {
        uint32_t *followers = note_of(observer, history->latest)->followers;
        followers[1] = followers[0];
        followers[0] = mark.block + 1;
    }
    return true;
}

static void take_blocks(void *context, struct track *track, const uint32_t *ids, size_t count, uint64_t instr)
{
    static const struct observed_block nothing;
    struct observer *observer = context;
    struct track_history *history = track->state;
    if (!history) {
        history = track->state = g_new(struct track_history, 1);
        *history = (struct track_history){NO_BLOCK, NO_BLOCK, g_array_new(false, false, sizeof(uint32_t)),
                                          g_array_new(false, false, sizeof(struct mark))};
    }
    const struct observed_block *notes =
        (void *)g_array_set_size(observer->notes, observer->blocks.all->len)->data;
    const struct observed_block *latest = history->latest == NO_BLOCK ? &nothing : &notes[history->latest];
    guint marked = history->marks->len;
    struct mark *marks =
        &g_array_index(g_array_set_size(history->marks, marked + count), struct mark, marked);
    uint32_t *points = buffer_as_array(&observer->batch, count, sizeof *points);
    uint64_t read_before = observer->summary.instructions - instr;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        struct mark mark = {instr, ids[i]};
        bool is_usual = (latest->followers[0] == mark.block + 1) | (latest->followers[1] == mark.block + 1);
        if (G_UNLIKELY(!is_usual) && !take_step(observer, track, mark, read_before + instr)) {
            instr++;
            continue;
        }
        latest = &notes[mark.block];
        instr += latest->instruction_count;
        history->latest = mark.block;
        if (!latest->trusted)
            history->latest_untrusted = mark.block;
        if (latest->on_paths) {
            points[kept] = latest->start;
            marks[kept++] = mark;
        }
    }
    observer->summary.instructions = read_before + instr;
    cut_paths(observer, track, points, kept);
}

/* The last path is unfinished, so it need only be the start of a known one. */
static void end_track(void *context, struct track *track)
{
    struct observer *observer = context;
    struct track_history *history = track->state;
    const uint32_t *points = (uint32_t *)history->points->data;
    size_t length = history->points->len;
    if (follows_paths(observer) && baseline_known_prefix(observer->baseline, points, length) < length)
        judge_path(observer, track, path_set_intern(&observer->baseline->paths, points, length),
                   (struct mark *)history->marks->data);
    g_array_unref(history->points);
    g_array_unref(history->marks);
    g_free(history);
}

struct observer *observer_new(struct baseline *baseline, struct trace *trace,
                              const struct observer_options *options)
{
    struct observer *observer = g_new(struct observer, 1);
    *observer = (struct observer){
        .baseline = baseline,
        .options = *options,
        .trace = trace,
        .survey = survey_new(baseline, trace, !options->on_deviation),
        .tracks = tracks_new(trace_info(trace)->arch, &observer->blocks,
                             &(struct track_sink){take_blocks, end_track, observer, NULL}),
        .cutter = cutter_new(&baseline->paths),
        .notes = g_array_new(false, true, sizeof(struct observed_block)),
        .judged_paths = baseline->paths.paths->len,
    };
    basic_blocks_init(&observer->blocks, false);
    return observer;
}

void observer_add(struct observer *observer, const struct batch *batch)
{
    tracks_add(observer->tracks, batch);
    tracks_flush(observer->tracks);
}

struct run_summary observer_finish(struct observer *observer)
{
    tracks_finish(observer->tracks);
    struct run_summary summary = observer->summary;
    cutter_free(observer->cutter);
    survey_free(observer->survey);
    basic_blocks_clear(&observer->blocks);
    g_array_unref(observer->notes);
    buffer_free(&observer->batch);
    g_free(observer);
    return summary;
}

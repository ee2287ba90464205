/* tracks.c: a run is split into blocks once; after that it costs one look-up and one copy of a fixed size.
 */
#include "analysis/paths/tracks.h"

#include <string.h>

enum { BATCH_BLOCKS = 4096, SYSCALL_EXIT = 60, SYSCALL_EXIT_GROUP = 231 };
enum { SIGNAL_INTERRUPTED_PC = 3, SIGNAL_HANDLER = 4 }; /* Among the values of EVENT_SIGNAL. */

struct flow {
    struct track track;
    struct flow *interrupted; /* The next older track of the thread. */
    uint64_t resume_pc;       /* While it waits. */
    GArray *parts;            /* Of the unfinished block. */
    uint64_t parts_instr;
};

struct thread_flows {
    struct flow *running; /* Or NULL. */
    uint64_t next_instr;
};

struct tracks {
    struct basic_blocks *blocks;
    struct track_sink sink;
    GArray *threads; /* Of struct thread_flows. */

    struct flow *batch_flow;
    uint64_t batch_instr;
    size_t batch_count;
    uint32_t batch[BATCH_BLOCKS + BLOCK_MAX_INSTRUCTIONS + SPLIT_READ_SLACK];
};

struct tracks *tracks_new(struct basic_blocks *blocks, const struct track_sink *sink)
{
    struct tracks *tracks = g_new0(struct tracks, 1);
    tracks->blocks = blocks;
    tracks->sink = *sink;
    tracks->threads = g_array_new(false, true, sizeof(struct thread_flows));
    return tracks;
}

void tracks_flush(struct tracks *tracks)
{
    if (tracks->batch_count)
        tracks->sink.take(tracks->sink.context, &tracks->batch_flow->track, tracks->batch,
                          tracks->batch_count, tracks->batch_instr);
    tracks->batch_count = 0;
}

static void add_to_batch(struct tracks *tracks, const uint32_t *ids, size_t count, uint64_t instr)
{
    if (tracks->batch_count == 0)
        tracks->batch_instr = instr;
    memcpy(tracks->batch + tracks->batch_count, ids, count * sizeof *ids);
    tracks->batch_count += count;
}

static void switch_to(struct tracks *tracks, struct flow *flow)
{
    if (tracks->batch_flow != flow)
        tracks_flush(tracks);
    tracks->batch_flow = flow;
}

/* Ends the unfinished block just before the instruction `end`. */
static void join_parts(struct tracks *tracks, struct flow *flow, uint64_t end)
{
    uint32_t id = basic_blocks_join(tracks->blocks, (uint32_t *)flow->parts->data, flow->parts->len);
    flow->parts->len = 0;
    bool interrupted = flow->parts_instr + basic_block(tracks->blocks, id)->instruction_count != end;
    if (interrupted)
        tracks_flush(tracks);
    add_to_batch(tracks, &id, 1, flow->parts_instr);
    if (interrupted)
        tracks_flush(tracks);
}

/* For a run that starts or stops in the middle of a block. */
static void add_ragged_run(struct tracks *tracks, struct flow *flow, struct run_split split, uint64_t instr,
                           uint64_t end)
{
    const struct basic_blocks *blocks = tracks->blocks;
    const uint32_t *ids = &g_array_index(blocks->split_ids, uint32_t, split.offset);
    size_t count = split.count;
    if (flow->parts->len) {
        const struct basic_block *first = basic_block(blocks, ids[0]);
        uint32_t latest = g_array_index(flow->parts, uint32_t, flow->parts->len - 1);
        if (basic_block_adjoins(basic_block(blocks, latest), first)) {
            g_array_append_vals(flow->parts, ids++, 1);
            instr += first->instruction_count;
            if (--count == 0 && split.open)
                return;
        }
        join_parts(tracks, flow, instr);
    }
    add_to_batch(tracks, ids, count - split.open, instr);
    if (split.open) {
        g_array_append_vals(flow->parts, &ids[count - 1], 1);
        flow->parts_instr = end - basic_block(blocks, ids[count - 1])->instruction_count;
    }
}

static void add_runs(struct tracks *tracks, struct flow *flow, const struct piece *piece)
{
    struct basic_blocks *blocks = tracks->blocks;
    uint64_t instr = piece->instr;
    switch_to(tracks, flow);
    for (const struct run *run = piece->runs, *end = run + piece->run_count; run < end; run++) {
        struct run_split split = basic_blocks_split(blocks, run);
        if (G_UNLIKELY(split.open | flow->parts->len | (split.count > SPLIT_READ_SLACK) |
                       (tracks->batch_count == 0))) {
            add_ragged_run(tracks, flow, split, instr, instr + run->count);
        } else {
            memcpy(tracks->batch + tracks->batch_count,
                   &g_array_index(blocks->split_ids, uint32_t, split.offset),
                   SPLIT_READ_SLACK * sizeof(uint32_t));
            tracks->batch_count += split.count;
        }
        instr += run->count;
        if (tracks->batch_count >= BATCH_BLOCKS)
            tracks_flush(tracks);
    }
}

static void start_flow(struct thread_flows *flows, const struct piece *piece, bool by_signal)
{
    struct flow *flow = g_new(struct flow, 1);
    *flow = (struct flow){.track = {piece->thread, piece->window, by_signal},
                          .interrupted = flows->running,
                          .parts = g_array_new(false, false, sizeof(uint32_t))};
    flows->running = flow;
}

/* Ends the track at *link, and takes it out of its thread's list. */
static void end_flow(struct tracks *tracks, struct flow **link)
{
    struct flow *flow = *link;
    switch_to(tracks, flow);
    if (flow->parts->len)
        join_parts(tracks, flow, 0);
    switch_to(tracks, NULL);
    if (flow->track.state)
        tracks->sink.end(tracks->sink.context, &flow->track);
    *link = flow->interrupted;
    g_array_unref(flow->parts);
    g_free(flow);
}

static void end_flows(struct tracks *tracks, struct thread_flows *flows)
{
    while (flows->running)
        end_flow(tracks, &flows->running);
}

static void enter_handler(struct tracks *tracks, struct thread_flows *flows, const struct piece *piece,
                          uint64_t pc)
{
    if (flows->running)
        flows->running->resume_pc = pc;
    start_flow(flows, piece, true);
    struct flow **link = &flows->running->interrupted;
    for (unsigned waiting = 0; *link && waiting < TRACKS_MAX_WAITING; waiting++)
        link = &(*link)->interrupted;
    if (*link)
        end_flow(tracks, link);
}

static void leave_handler(struct tracks *tracks, struct thread_flows *flows, const struct piece *piece,
                          uint64_t pc)
{
    if (flows->running)
        end_flow(tracks, &flows->running);
    if (!flows->running)
        return;
    struct flow *resumed = flows->running;
    while (resumed && resumed->resume_pc != pc)
        resumed = resumed->interrupted;
    if (resumed) {
        while (flows->running != resumed)
            end_flow(tracks, &flows->running);
    } else {
        end_flow(tracks, &flows->running);
        start_flow(flows, piece, true);
    }
}

static void add_event(struct tracks *tracks, struct thread_flows *flows, const struct piece *piece)
{
    const uint64_t *values = piece->event->values;
    switch (piece->event->type) {
    case EVENT_SIGNAL:
        if (values[SIGNAL_HANDLER])
            enter_handler(tracks, flows, piece, values[SIGNAL_INTERRUPTED_PC]);
        break;
    case EVENT_SIGNAL_RETURN:
        leave_handler(tracks, flows, piece, values[0]);
        break;
    case EVENT_SYSCALL:
        if (values[0] == SYSCALL_EXIT || values[0] == SYSCALL_EXIT_GROUP)
            end_flows(tracks, flows);
        break;
    case EVENT_WINDOW:
        if (values[1] == PHASE_GAP)
            end_flows(tracks, flows);
        break;
    default:
        break;
    }
}

void tracks_add(struct tracks *tracks, const struct piece *piece)
{
    if (piece->thread >= tracks->threads->len)
        g_array_set_size(tracks->threads, piece->thread + 1);
    struct thread_flows *flows = &g_array_index(tracks->threads, struct thread_flows, piece->thread);
    if (piece->after_gap || piece->instr != flows->next_instr || !piece->in_function ||
        (flows->running && flows->running->track.window != piece->window))
        end_flows(tracks, flows);
    flows->next_instr = piece->instr + piece->instruction_count;
    if (!piece->in_function)
        return;
    if (piece->event) {
        add_event(tracks, flows, piece);
        return;
    }
    if (!flows->running)
        start_flow(flows, piece, false);
    add_runs(tracks, flows->running, piece);
}

void tracks_finish(struct tracks *tracks)
{
    for (guint i = 0; i < tracks->threads->len; i++)
        end_flows(tracks, &g_array_index(tracks->threads, struct thread_flows, i));
    g_array_unref(tracks->threads);
    g_free(tracks);
}

void tracks_read(struct selection *selection, struct basic_blocks *blocks, const struct track_sink *sink)
{
    struct tracks *tracks = tracks_new(blocks, sink);
    struct scan *scan = scan_new(selection, TRACKS_SCAN_WANTS);
    for (const struct piece *piece; (piece = scan_next(scan));)
        tracks_add(tracks, piece);
    tracks_finish(tracks);
    scan_free(scan);
}

/* tracks.c: a run is split into blocks once; after that it costs one look-up and one copy of a fixed size.
 */
#include "analysis/flow/tracks.h"

#include "base/bytes.h"

enum { BATCH_BLOCKS = 4096 };

struct flow {
    struct track track;
    struct flow *interrupted; /* The next older track of the thread. */
    uint64_t resume_pc;       /* While it waits. */
    GArray *parts;            /* Of the unfinished block. */
    uint64_t parts_instr;
    bool parts_interrupted;
};

struct thread_flows {
    struct flow *running; /* Or NULL. */
    uint64_t next_instr;
};

struct tracks {
    const struct arch *arch;
    struct basic_blocks *blocks;
    struct track_sink sink;
    GArray *threads; /* Of struct thread_flows. */

    struct buffer splits, starts; /* Of the current batch. */

    struct flow *batch_flow;
    uint64_t batch_instr;
    size_t batch_count;
    uint32_t batch[BATCH_BLOCKS + COMPLETED_MAX_BLOCKS + SPLIT_READ_SLACK];
};

struct tracks *tracks_new(const struct arch *arch, struct basic_blocks *blocks, const struct track_sink *sink)
{
    struct tracks *tracks = g_new0(struct tracks, 1);
    tracks->arch = arch;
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

static void hand_over_alone(struct tracks *tracks, uint32_t id, uint64_t instr)
{
    tracks_flush(tracks);
    add_to_batch(tracks, &id, 1, instr);
    tracks_flush(tracks);
}

/* For any run, even one that starts or stops in the middle of a block. `end` is the instruction after it. */
static void add_run(struct tracks *tracks, struct flow *flow, const struct run *run, uint64_t end)
{
    uint32_t ids[COMPLETED_MAX_BLOCKS];
    bool was_open = flow->parts->len;
    size_t count = basic_blocks_complete(tracks->blocks, flow->parts, run, ids);
    if (count == 0 && was_open)
        return;
    if (flow->parts->len)
        end -= basic_block(tracks->blocks, g_array_index(flow->parts, uint32_t, 0))->instruction_count;
    size_t alone = was_open && flow->parts_interrupted;
    if (alone)
        hand_over_alone(tracks, ids[0], flow->parts_instr);
    add_to_batch(tracks, ids + alone, count - alone,
                 tracks->batch_count
                     ? 0
                     : end - basic_blocks_instructions(tracks->blocks, ids + alone, count - alone));
    flow->parts_instr = end;
    flow->parts_interrupted = false;
}

/* Copies runs while each is of whole blocks, and few. Returns how many. */
static size_t add_plain_runs(struct tracks *tracks, const struct run_split *splits, size_t count)
{
    const uint32_t *ids = (uint32_t *)tracks->blocks->split_ids->data;
    uint32_t *at = tracks->batch + tracks->batch_count, *end = tracks->batch + BATCH_BLOCKS;
    size_t i = 0;
    for (; i < count && at < end && !splits[i].open && splits[i].count <= SPLIT_READ_SLACK; i++) {
        struct run_split split = splits[i];
        memcpy(at, ids + split.offset, SPLIT_READ_SLACK / 2 * sizeof *ids);
        if (split.count > SPLIT_READ_SLACK / 2)
            memcpy(at, ids + split.offset, SPLIT_READ_SLACK * sizeof *ids);
        at += split.count;
    }
    tracks->batch_count = (size_t)(at - tracks->batch);
    return i;
}

static void add_runs(struct tracks *tracks, struct flow *flow, const struct batch *batch)
{
    size_t count = batch->flow.run_count;
    struct run_split *splits = buffer_as_array(&tracks->splits, count, sizeof *splits);
    uint32_t *starts = buffer_as_array(&tracks->starts, count + 1, sizeof *starts);
    basic_blocks_split(tracks->blocks, batch->flow.runs, count, splits, starts);
    switch_to(tracks, flow);
    for (size_t i = 0; i < count;) {
        add_run(tracks, flow, &batch->flow.runs[i], batch->instr + starts[i + 1]);
        i++;
        if (flow->parts->len == 0 && tracks->batch_count)
            i += add_plain_runs(tracks, splits + i, count - i);
        if (tracks->batch_count >= BATCH_BLOCKS)
            tracks_flush(tracks);
    }
}

static void start_flow(struct thread_flows *flows, const struct batch *batch, bool by_signal)
{
    struct flow *flow = g_new(struct flow, 1);
    *flow = (struct flow){.track = {batch->thread, batch->window, by_signal, NULL},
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
        hand_over_alone(tracks, basic_blocks_join(tracks->blocks, flow->parts), flow->parts_instr);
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

static void enter_handler(struct tracks *tracks, struct thread_flows *flows, const struct batch *batch,
                          uint64_t pc)
{
    if (flows->running) {
        flows->running->resume_pc = pc;
        flows->running->parts_interrupted = true;
    }
    start_flow(flows, batch, true);
    struct flow **link = &flows->running->interrupted;
    for (unsigned waiting = 0; *link && waiting < TRACKS_MAX_WAITING; waiting++)
        link = &(*link)->interrupted;
    if (*link)
        end_flow(tracks, link);
}

static void leave_handler(struct tracks *tracks, struct thread_flows *flows, const struct batch *batch,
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
        start_flow(flows, batch, true);
    }
}

static void add_event(struct tracks *tracks, struct thread_flows *flows, const struct batch *batch)
{
    const struct event *event = batch->event;
    switch (event->type) {
    case EVENT_SIGNAL:
        if (event->signal.handler)
            enter_handler(tracks, flows, batch, event->signal.interrupted_pc);
        break;
    case EVENT_SIGNAL_RETURN:
        leave_handler(tracks, flows, batch, event->signal_return.pc);
        break;
    case EVENT_SYSCALL:
        if (arch_event_has_effect(tracks->arch, event, SYSCALL_ENDS_THREAD | SYSCALL_ENDS_PROCESS))
            end_flows(tracks, flows);
        break;
    case EVENT_WINDOW:
        if (event->window.phase == PHASE_GAP)
            end_flows(tracks, flows);
        break;
    default:
        break;
    }
}

void tracks_add(struct tracks *tracks, const struct batch *batch)
{
    if (batch->thread >= tracks->threads->len)
        g_array_set_size(tracks->threads, batch->thread + 1);
    struct thread_flows *flows = &g_array_index(tracks->threads, struct thread_flows, batch->thread);
    if (batch->after_break || batch->instr != flows->next_instr || !batch->in_function ||
        (flows->running && flows->running->track.window != batch->window))
        end_flows(tracks, flows);
    flows->next_instr = batch->instr + batch->instruction_count;
    if (!batch->in_function)
        return;
    if (batch->type == BATCH_EVENT) {
        add_event(tracks, flows, batch);
        return;
    }
    if (batch->flow.run_count == 0)
        return;
    if (!flows->running)
        start_flow(flows, batch, false);
    struct flow *flow = flows->running;
    if (tracks->sink.take_runs) {
        tracks_flush(tracks);
        if (tracks->sink.take_runs(tracks->sink.context, &flow->track, flow->parts, batch))
            return;
    }
    add_runs(tracks, flow, batch);
}

void tracks_finish(struct tracks *tracks)
{
    for (guint i = 0; i < tracks->threads->len; i++)
        end_flows(tracks, &g_array_index(tracks->threads, struct thread_flows, i));
    g_array_unref(tracks->threads);
    buffer_free(&tracks->splits);
    buffer_free(&tracks->starts);
    g_free(tracks);
}

void tracks_read(struct selection *selection, struct basic_blocks *blocks, const struct track_sink *sink)
{
    struct tracks *tracks = tracks_new(trace_info(selection_trace(selection))->arch, blocks, sink);
    struct scan *scan = scan_new(selection, TRACKS_SCAN_REQUEST);
    for (const struct batch *batch; (batch = scan_next(scan));)
        tracks_add(tracks, batch);
    tracks_finish(tracks);
    scan_free(scan);
}

/* thread_cursor.c: flow, accesses, moves and events each have a position of their own in the chunk. A batch
 * ends at the nearest point where any of them, the scope or the turn has to stop. */
#include "scan/thread_cursor.h"

#define NOTHING_SHOWN UINT64_MAX

struct strand *strand_new(struct loom *loom, uint32_t thread, const struct call_stack *model)
{
    const struct trace_info *info = trace_info(loom->selection->trace);
    struct strand *strand = g_new0(struct strand, 1);
    strand->loom = loom;
    strand->thread = thread;
    strand->image = strand->space = info->threads[thread].start.image;
    strand->phase = info->recording.has_windows ? PHASE_GAP : PHASE_RUN;
    strand->next_shown = NOTHING_SHOWN;
    strand->stack_is_stale = true;
    call_stack_init(&strand->stack, loom->stacks, model);
    return strand;
}

void strand_free(struct strand *strand)
{
    call_stack_clear(&strand->stack);
    g_free(strand);
}

static void lose_stack(struct strand *strand)
{
    call_stack_clear(&strand->stack);
    strand->stack_is_stale = true;
}

void strand_begin(struct strand *strand, struct load *load)
{
    const struct loaded_chunk *loaded = decoder_loaded(load->decoder);
    struct reading *reading = strand->reading = g_new0(struct reading, 1);
    reading->load = load;
    reading->records = &loaded->records;
    reading->first = load->chunk->first_instruction;
    reading->length = load->chunk->counts.instructions;
    reading->has_event = decoder_event(load->decoder, &reading->event);
    reading->move = (const struct move *)load->moves.bytes;
    strand->time_ns = load->chunk->start_ns;

    if (load->has_stamps)
        timeline_carry_locks(&load->timeline, loaded, &load->plan, &strand->held);
    load->locks = strand->held;
    if (strand->loom->stops_at_atomics && load->timeline.atomics.size) {
        reading->atomic = (const struct atomic_use *)load->timeline.atomics.bytes;
        reading->atomics_end = reading->atomic + load->timeline.atomics.size / sizeof *reading->atomic;
    }
    if (load->need == NEED_SCOPE && strand->loom->purpose.request.accesses) {
        load->batch = load->batch ? load->batch : g_new(struct access_batch, 1);
        load->batch->count = 0;
    }
    if (!load->has_moves || strand->stack_instr != reading->first)
        lose_stack(strand);
    strand->stack_instr = load->has_moves ? reading->first + reading->length : UINT64_MAX;
    if (trace_info(strand->loom->selection->trace)->recording.has_windows)
        strand->phase = PHASE_GAP; /* A chunk within a window says so. */
}

struct load *strand_end(struct strand *strand)
{
    struct load *load = strand->reading->load;
    g_clear_pointer(&strand->reading, g_free);
    return load;
}

void strand_start_turn(struct strand *strand, uint64_t until_ns)
{
    strand->until_ns = until_ns;
    strand->reading->stop = 0;
}

/* False if the next instruction has to wait. */
static bool extend_turn(struct strand *strand)
{
    struct reading *reading = strand->reading;
    struct timeline *timeline = &reading->load->timeline;
    uint64_t position = reading->position, time_ns = timeline_time_ns(timeline, position);
    while (reading->atomic != reading->atomics_end && reading->atomic->instr < position)
        reading->atomic++;
    bool at_atomic = reading->atomic != reading->atomics_end && reading->atomic->instr == position;
    if (strand->atomic) {
        strand->atomic = NULL;
        reading->atomic++;
    } else if (at_atomic || time_ns > strand->until_ns) {
        strand->atomic = at_atomic ? reading->atomic : NULL;
        strand->time_ns = time_ns;
        return false;
    }
    uint64_t slack_ns = time_ns > strand->until_ns ? 0 : strand->loom->slack_ns;
    reading->stop = MAX(position + 1, timeline_reach(timeline, strand->until_ns, slack_ns));
    if (reading->atomic != reading->atomics_end)
        reading->stop = MIN(reading->stop, reading->atomic->instr);
    return true;
}

static bool in_scope(const struct strand *strand)
{
    const struct selection *selection = strand->loom->selection;
    uint64_t instr = strand->reading->first + strand->reading->position;
    return strand->reading->load->need == NEED_SCOPE && instr >= selection->from && instr < selection->end &&
           (!selection->windows ||
            (strand->phase != PHASE_GAP && windows_have(selection->windows, strand->window)));
}

/* The position up to which the scope stays as it is, and no event comes. */
static uint64_t next_edge(const struct strand *strand)
{
    const struct selection *selection = strand->loom->selection;
    const struct reading *reading = strand->reading;
    uint64_t instr = reading->first + reading->position;
    uint64_t edge = reading->has_event ? reading->event.instr : reading->first + reading->length;
    if (instr < selection->end)
        edge = MIN(edge, instr < selection->from ? selection->from : selection->end);
    return edge - reading->first;
}

static inline struct batch *start_batch(struct strand *strand, enum batch_type type, uint64_t time_ns)
{
    struct batch *batch = &strand->loom->batch;
    if (G_UNLIKELY(strand->unwound_to)) {
        objects_unwind(strand->loom->objects, strand->thread, strand->unwound_to);
        strand->unwound_to = 0;
    }
    batch->type = type;
    batch->thread = strand->thread;
    batch->image = strand->image;
    batch->space = strand->space;
    batch->instr = strand->reading->first + strand->reading->position;
    batch->time_ns = time_ns;
    batch->window = strand->window;
    batch->warmup = strand->phase == PHASE_WARMUP;
    batch->after_gap = batch->instr != strand->next_shown;
    batch->in_function = !strand->loom->selection->functions || strand->stack.top->inside;
    batch->instruction_count = 0;
    return batch;
}

static void take_window(struct strand *strand, const struct event *event)
{
    strand->window = (uint32_t)event->window.number;
    strand->phase = event->window.phase <= PHASE_RUN ? (enum phase)event->window.phase : PHASE_GAP;
    if (strand->phase == PHASE_GAP) {
        strand->next_shown = NOTHING_SHOWN;
        lose_stack(strand);
    }
}

static enum outcome next_event(struct strand *strand)
{
    struct loom *loom = strand->loom;
    struct reading *reading = strand->reading;
    struct load *load = reading->load;
    uint64_t time_ns = reading->event.time_ns;
    if (reading->position > 0)
        time_ns = MAX(time_ns, timeline_time_ns(&load->timeline, reading->position - 1));
    if (time_ns > strand->until_ns) {
        strand->time_ns = time_ns;
        return OUTCOME_WAITING;
    }
    struct event *event = &loom->event;
    *event = reading->event;
    event->time_ns = time_ns;
    reading->has_event = decoder_event(load->decoder, &reading->event);

    /* Both edges of a window belong to it. */
    bool closes = event->type == EVENT_WINDOW && event->window.phase == PHASE_GAP;
    if (event->type == EVENT_WINDOW && !closes)
        take_window(strand, event);
    bool shown = in_scope(strand);
    bool wants_frames = (shown && loom->purpose.request.stacks) ||
                        (event->type == EVENT_ALLOCATE && loom->purpose.allocation_stacks && loom->objects);
    const struct call_frame *frames = load->has_moves ? strand_take_event(strand, event, wants_frames) : NULL;
    struct batch *batch = start_batch(strand, BATCH_EVENT, time_ns);
    batch->event = event;
    batch->stack = frames;
    if (closes)
        take_window(strand, event);
    return shown ? OUTCOME_BATCH : OUTCOME_BACKGROUND;
}

static void seek_flow(struct reading *reading)
{
    const struct edge *edges = reading->records->edges;
    const uint32_t *steps = reading->records->steps;
    uint64_t left = reading->position - reading->flow_position + reading->offset;
    uint32_t step = reading->step;
    while (left >= edges[steps[step]].instruction_count)
        left -= edges[steps[step++]].instruction_count;
    reading->step = step;
    reading->offset = (uint32_t)left;
    reading->flow_position = reading->position;
}

/* Lists the runs up to `end`, or as many as fit. */
static inline void list_runs(struct reading *reading, uint64_t end, struct batch *batch, struct run *runs)
{
    const struct edge *edges = reading->records->edges;
    const uint32_t *step = reading->records->steps + reading->step;
    uint64_t left = end - reading->position;
    unsigned offset = reading->offset;
    struct run *run = runs;
    do {
        const struct edge *edge = &edges[*step];
        unsigned count = edge->instruction_count - offset;
        if (count > left) {
            *run++ = (struct run){edge->block, (uint8_t)offset, (uint8_t)left,
                                  block_transfers(edge->block, offset + (unsigned)left - 1)};
            offset += (unsigned)left;
            left = 0;
            break;
        }
        *run++ = (struct run){edge->block, (uint8_t)offset, (uint8_t)count, edge->taken};
        left -= count;
        offset = 0;
        step++;
    } while (left && run < runs + BATCH_MAX_RUNS);
    batch->flow.runs = runs;
    batch->flow.run_count = (size_t)(run - runs);
    batch->instruction_count = (uint32_t)(end - left - reading->position);
    reading->step = (uint32_t)(step - reading->records->steps);
    reading->offset = offset;
    reading->position = reading->flow_position = end - left;
}

static void fill_batch(struct reading *reading)
{
    reading->batch_reach = access_reader_fill(&reading->load->accesses, reading->load->batch);
    reading->next_access = 0;
}

/* Makes the decoded reach past the position. */
static void seek_accesses(struct reading *reading)
{
    const struct access_batch *decoded = reading->load->batch;
    if (reading->position >= reading->batch_reach) {
        if (reading->access_position != reading->position)
            access_reader_seek(&reading->load->accesses, reading->step, reading->offset);
        fill_batch(reading);
    }
    reading->next_access = accesses_before(decoded->instr, reading->next_access, decoded->count,
                                           reading->first + reading->position);
}

/* Gives the batch the decoded's accesses up to the position. */
static inline void list_accesses(struct reading *reading, struct batch *batch)
{
    const struct access_batch *decoded = reading->load->batch;
    size_t first = reading->next_access;
    size_t end =
        reading->position >= reading->batch_reach
            ? decoded->count
            : accesses_before(decoded->instr, first, decoded->count, reading->first + reading->position);
    batch->accesses.count = end - first;
    batch->accesses.address = decoded->address + first;
    batch->accesses.pc = decoded->pc + first;
    batch->accesses.instr = decoded->instr + first;
    batch->accesses.size = decoded->size + first;
    batch->accesses.kind = decoded->kind + first;
    reading->next_access = end;
    reading->access_position = reading->position;
    reading->may_go_on = end == ACCESS_BATCH_CAPACITY;
}

/* Makes a batch of what is left of the previous one's last instruction, if anything is. */
static bool go_on(struct strand *strand)
{
    struct reading *reading = strand->reading;
    struct batch *batch = &strand->loom->batch;
    fill_batch(reading);
    list_accesses(reading, batch);
    batch->instr = reading->first + reading->position;
    batch->after_gap = false;
    batch->instruction_count = 0;
    batch->flow.run_count = 0;
    return batch->accesses.count > 0;
}

static inline void make_batch(struct strand *strand, uint64_t end)
{
    struct loom *loom = strand->loom;
    struct reading *reading = strand->reading;
    bool has_accesses = loom->purpose.request.accesses;
    if (reading->flow_position != reading->position)
        seek_flow(reading);
    if (has_accesses &&
        (reading->access_position != reading->position || reading->position >= reading->batch_reach))
        seek_accesses(reading);
    end = MIN(end, has_accesses ? reading->batch_reach : end);
    /* An instruction that goes on in the next decoded may have any number of accesses, so it waits its turn.
     */
    if (loom->has_whole_batches && has_accesses && reading->load->batch->count == ACCESS_BATCH_CAPACITY)
        end = MIN(end, MAX(reading->batch_reach - 1, reading->position + 1));

    struct batch *batch = start_batch(strand, BATCH_INSTRUCTIONS,
                                      timeline_time_ns(&reading->load->timeline, reading->position));
    batch->stack = loom->purpose.request.stacks ? call_stack_frames(&strand->stack) : NULL;
    if (batch->after_gap && loom->purpose.for_cutting)
        strand_list_slots(strand);
    if (reading->load->has_moves)
        end = strand_move_within(strand, end, reading->step + BATCH_MAX_RUNS);
    list_runs(reading, end, batch, loom->runs);
    if (has_accesses)
        list_accesses(reading, batch);
    else
        batch->accesses.count = 0;
    strand->next_shown = reading->first + reading->position;
}

static void make_played_batch(struct strand *strand, uint64_t end)
{
    struct reading *reading = strand->reading;
    struct load *load = reading->load;
    if (reading->access_position != reading->position) {
        seek_flow(reading);
        access_reader_seek(&load->accesses, reading->step, reading->offset);
    }
    struct batch *batch =
        start_batch(strand, BATCH_PLAYBACK, timeline_time_ns(&load->timeline, reading->position));
    batch->stack = NULL;
    strand->loom->playback =
        (struct playback){&load->accesses.player, (const struct routine *)load->routines.by_edge.bytes};
    batch->playback = &strand->loom->playback;
    batch->instruction_count = (uint32_t)(end - reading->position);
    reading->position = reading->access_position = end;
    strand->next_shown = reading->first + end;
}

/* Settles whether the next instruction is inside a selected function. */
static void enter(struct strand *strand)
{
    struct reading *reading = strand->reading;
    if ((strand->must_look || strand->stack_is_stale) && strand->loom->selection->functions &&
        reading->load->has_moves) {
        seek_flow(reading);
        strand_look(strand, reading->records->edges[reading->records->steps[reading->step]].block,
                    reading->offset);
    }
    strand->must_look = strand->stack_is_stale = false;
    strand_apply_moves(strand, (reading->position + 1) * MOVE_KINDS);
}

enum outcome strand_next(struct strand *strand)
{
    struct reading *reading = strand->reading;
    const struct scan_request *request = &strand->loom->purpose.request;
    if (reading->may_go_on && go_on(strand))
        return OUTCOME_BATCH;
    for (;;) {
        uint64_t order = reading->position * MOVE_KINDS;
        if (reading->move->order < order + MOVE_ENTER)
            strand_apply_moves(strand, order + MOVE_ENTER);
        if (reading->has_event && reading->event.instr == reading->first + reading->position)
            return next_event(strand);
        if (reading->position == reading->length)
            return OUTCOME_CHUNK_END;
        if (strand->must_look || strand->stack_is_stale || reading->move->order < order + MOVE_KINDS)
            enter(strand);

        uint64_t end = next_edge(strand);
        bool is_dropped =
            request->only_in_function && strand->loom->selection->functions && !strand->stack.top->inside;
        if (!request->flow || is_dropped || !in_scope(strand)) {
            reading->position = strand_move_within(strand, end, UINT32_MAX);
            continue;
        }
        if (strand->hurries && !reading->load->has_atomics && strand->next_shown != NOTHING_SHOWN) {
            reading->position = strand_move_within(strand, end, UINT32_MAX);
            strand->next_shown = reading->first + reading->position;
            continue;
        }
        if (reading->position >= reading->stop && !extend_turn(strand))
            return OUTCOME_WAITING;
        end = strand->loom->has_whole_batches ? end : MIN(end, reading->stop);
        if (reading->load->is_played)
            make_played_batch(strand, end);
        else
            make_batch(strand, end);
        return OUTCOME_BATCH;
    }
}

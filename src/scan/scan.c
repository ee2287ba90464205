/* scan.c: takes chunks from the feed as their time comes, lets their strands take turns, and filters what
 * those yield. Out of time order a strand keeps its turn for a whole chunk. */
#include "scan/scan.h"

#include "scan/chunks/chunk_queue.h"
#include "scan/cutting.h"
#include "scan/kernel_writes.h"
#include "scan/memory/canonical_code.h"
#include "scan/memory/space_ends.h"
#include "scan/scheduler.h"
#include "scan/shared_bytes.h"
#include "scan/skipping.h"
#include "scan/variants.h"
#include "trace/read/live.h"

enum { SLACK_NS = 1000 };

/* What a process gets from its creator. */
struct inheritance {
    uint64_t key;
    struct call_stack stack;
    uint32_t space; /* Or NO_IMAGE for one of its own. */
};

struct scan {
    struct loom loom;
    struct feed *feed;
    struct turns turns;
    GPtrArray *strands; /* By thread; NULL before its first chunk. */
    struct strand *running;
    GHashTable *inheritances;
    struct endings endings;
    bool is_ordered, has_ended, has_met_function;
    bool is_in_scope; /* The latest batch. */
    uint64_t now_ns;

    /* Each is NULL unless it is needed. */
    struct kernel_batches *kernel_batches;
    struct view_tracker *views;
    struct code_homes *code_homes;
    struct variants *variants;

    bool filters_accesses;
    bool kept[ACCESS_BATCH_CAPACITY];
};

static void inheritance_free(gpointer pointer)
{
    struct inheritance *inheritance = pointer;
    call_stack_clear(&inheritance->stack);
    g_free(inheritance);
}

static struct purpose choose_purpose(const struct scan *scan, struct scan_request request, bool for_cutting)
{
    const struct selection *selection = scan->loom.selection;
    struct objects *objects = scan->loom.objects;
    struct purpose purpose = {.request = request, .for_cutting = for_cutting};
    purpose.history = objects || selection->shared || for_cutting;
    purpose.allocation_stacks = request.objects || for_cutting || (objects && objects_need_stacks(objects));
    purpose.stacks = request.stacks || selection->functions || purpose.allocation_stacks;
    purpose.request.flow |= request.accesses;
    purpose.request.kernel_writes &= (selection->kinds & KIND_BIT(ACCESS_KERNEL)) != 0;
    if (request.order == SCAN_THREAD_ORDER && (purpose.history || request.memory))
        purpose.request.order = SCAN_TIME_ORDER;
    if (request.order == SCAN_START_TIME_ORDER && purpose.history)
        purpose.request.order = SCAN_EXACT_TIME_ORDER;
    return purpose;
}

static void add_annotators(struct scan *scan)
{
    struct selection *selection = scan->loom.selection;
    const struct scan_request *request = &scan->loom.purpose.request;
    if (request->kernel_writes)
        scan->kernel_batches = kernel_batches_new(trace_info(selection_trace(selection))->arch);
    if (request->variants)
        scan->variants = g_new0(struct variants, 1);
    if (request->memory || selection->shared)
        scan->views = view_tracker_new(selection);
    if (request->memory && (trace_is_live(selection->trace) || trace_info(selection->trace)->image_count > 1))
        scan->code_homes = scan->loom.batch.memory.code_homes =
            code_homes_new(selection->trace, scan->loom.locator);
}

static struct scan *start(struct selection *selection, struct scan_request request, bool for_cutting,
                          struct routine_store *routines)
{
    struct scan *scan = g_new0(struct scan, 1);
    struct loom *loom = &scan->loom;
    loom->selection = selection;
    if (selection->shared && !selection->shared_bytes)
        selection->shared_bytes = shared_bytes_find(selection);
    if (selection->shared)
        shared_bytes_rewind(selection->shared_bytes);
    if (request.objects || selection_needs_objects(selection)) {
        scan->loom.objects = objects_new(selection->trace, (const char *const *)selection->watches, NULL);
        g_assert(scan->loom.objects); /* selection_new has tried it. */
    }
    loom->purpose = choose_purpose(scan, request, for_cutting);
    loom->stacks = stack_pool_new();
    loom->locator = locator_new(selection->trace);
    enum scan_order order = loom->purpose.request.order;
    scan->is_ordered = order != SCAN_THREAD_ORDER;
    loom->stops_at_atomics = order == SCAN_TIME_ORDER;
    loom->has_whole_batches = order == SCAN_START_TIME_ORDER;
    loom->slack_ns = loom->stops_at_atomics ? SLACK_NS : 0;
    scan->filters_accesses = (selection->kinds | KIND_BIT(ACCESS_FETCH)) != ALL_KINDS ||
                             selection_needs_objects(selection) || selection->shared;
    if (selection->kinds == ALL_KINDS && !scan->filters_accesses && !loom->purpose.stacks)
        loom->purpose.routines = routines;
    add_annotators(scan);
    scan->strands = g_ptr_array_new();
    scan->inheritances = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, inheritance_free);
    scan->feed = feed_new(selection, &loom->purpose);
    return scan;
}

struct scan *scan_new(struct selection *selection, struct scan_request request)
{
    return start(selection, request, false, NULL);
}

struct scan *scan_new_for_playback(struct selection *selection, struct scan_request request,
                                   struct routine_store *routines)
{
    return start(selection, request, false, routines);
}

struct scan *scan_new_for_cutting(struct selection *selection)
{
    return start(selection, (struct scan_request){.flow = true, .events = true, .only_in_function = true},
                 true, NULL);
}

void scan_free(struct scan *scan)
{
    if (!scan)
        return;
    for (guint i = 0; i < scan->strands->len; i++) {
        struct strand *strand = scan->strands->pdata[i];
        if (strand && strand->reading)
            feed_give_back(scan->feed, strand_end(strand));
        if (strand)
            strand_free(strand);
    }
    feed_free(scan->feed);
    g_ptr_array_unref(scan->strands);
    g_hash_table_unref(scan->inheritances);
    endings_clear(&scan->endings);
    turns_free(&scan->turns);
    kernel_batches_free(scan->kernel_batches);
    view_tracker_free(scan->views);
    code_homes_free(scan->code_homes);
    g_free(scan->variants);
    objects_free(scan->loom.objects);
    buffer_free(&scan->loom.slots);
    locator_free(scan->loom.locator);
    stack_pool_free(scan->loom.stacks);
    g_free(scan);
}

static uint64_t spawn_key(uint32_t creator, uint64_t serial)
{
    return (uint64_t)creator << 32 | (uint32_t)serial;
}

static void bequeath(struct scan *scan, const struct strand *creator, const struct event *spawn)
{
    uint64_t flags = spawn->spawn.flags;
    if (flags & SPAWN_THREAD)
        return;
    struct inheritance *inheritance = g_new(struct inheritance, 1);
    inheritance->key = spawn_key(creator->thread, spawn->spawn.serial);
    inheritance->space = flags & SPAWN_SHARES_MEMORY ? creator->space : NO_IMAGE;
    call_stack_init(&inheritance->stack, scan->loom.stacks, &creator->stack);
    g_hash_table_replace(scan->inheritances, &inheritance->key, inheritance);
}

static struct strand *known_strand(const struct scan *scan, uint32_t thread)
{
    return thread < scan->strands->len ? scan->strands->pdata[thread] : NULL;
}

static struct strand *add_strand(struct scan *scan, uint32_t thread)
{
    const struct thread_start *start = &trace_info(scan->loom.selection->trace)->threads[thread].start;
    uint64_t key = spawn_key(start->creator, start->serial);
    const struct inheritance *inheritance = g_hash_table_lookup(scan->inheritances, &key);
    struct strand *strand = strand_new(&scan->loom, thread, inheritance ? &inheritance->stack : NULL);
    if (inheritance && inheritance->space != NO_IMAGE)
        strand->space = inheritance->space;
    g_hash_table_remove(scan->inheritances, &key);
    if (scan->loom.purpose.request.memory)
        endings_add(&scan->endings, scan->loom.selection->trace, strand->image, strand->space, scan->now_ns);
    if (thread >= scan->strands->len)
        g_ptr_array_set_size(scan->strands, (int)thread + 1);
    scan->strands->pdata[thread] = strand;
    return strand;
}

static void admit(struct scan *scan)
{
    struct load *load = feed_take(scan->feed);
    feed_look_ahead(scan->feed);
    if (!load->sound) {
        feed_give_back(scan->feed, load);
        return;
    }
    struct strand *strand = known_strand(scan, load->chunk->thread);
    strand = strand ? strand : add_strand(scan, load->chunk->thread);
    strand_begin(strand, load);
    strand->has_variants = scan->variants && load->need == NEED_SCOPE &&
                           records_count_trait(strand->reading->records, TRAIT_VARIANTS);
    turns_add(&scan->turns, strand);
}

/* Whether all that comes before the chunk must be known. A process needs what its creator did. */
static bool depends_on_others(const struct scan *scan, const struct chunk *chunk)
{
    if (scan->is_ordered || known_strand(scan, chunk->thread))
        return scan->is_ordered;
    const struct thread *threads = trace_info(scan->loom.selection->trace)->threads;
    const struct thread_start *start = &threads[chunk->thread].start;
    return start->creator != NO_THREAD && threads[start->creator].start.image != start->image;
}

static bool is_due(const struct scan *scan, const struct chunk *chunk, const struct strand *earliest)
{
    const struct strand *own = known_strand(scan, chunk->thread);
    if (!earliest || !scan->is_ordered || (own && own->reading))
        return !earliest;
    return chunk->start_ns != earliest->time_ns ? chunk->start_ns < earliest->time_ns
                                                : chunk->thread < earliest->thread;
}

/* False at the end. */
static bool start_turn(struct scan *scan)
{
    while (!scan->running) {
        const struct chunk *next = feed_peek(scan->feed);
        struct strand *earliest = turns_earliest(&scan->turns);
        uint64_t settled_ns = feed_settled_ns(scan->feed);
        bool all_known = settled_ns == UINT64_MAX;
        if (next && is_due(scan, next, earliest)) {
            if (all_known || next->start_ns < settled_ns || !depends_on_others(scan, next))
                admit(scan);
            else
                feed_wait(scan->feed);
        } else if (earliest && !scan->is_ordered) {
            scan->running = turns_start(&scan->turns, UINT64_MAX);
        } else if (earliest && (all_known || earliest->time_ns < settled_ns)) {
            uint64_t until_ns = settled_ns - !all_known;
            if (next)
                until_ns = MIN(until_ns, turns_limit(earliest->thread, next->start_ns, next->thread));
            scan->running = turns_start(&scan->turns, MAX(until_ns, earliest->time_ns));
        } else if (all_known) {
            return false;
        } else {
            feed_wait(scan->feed);
        }
    }
    return true;
}

static void take_event(struct scan *scan, const struct batch *batch)
{
    const struct selection *selection = scan->loom.selection;
    if (batch->event->type == EVENT_SPAWN)
        bequeath(scan, scan->running, batch->event);
    if (scan->code_homes && batch->event->type == EVENT_ALLOCATE &&
        batch->event->allocation.allocator == ALLOCATOR_MMAP)
        code_homes_forget(scan->code_homes, batch->time_ns);
    if (scan->loom.objects)
        objects_apply(scan->loom.objects, batch->thread, batch->event, batch->stack);
    scan->loom.reports_unwinding = scan->loom.purpose.allocation_stacks && scan->loom.objects &&
                                   objects_need_unwinding(scan->loom.objects);
    if (selection->shared)
        shared_bytes_pass_event(selection->shared_bytes, batch);
}

/* Returns the `kept` column. */
static const bool *filter_accesses(struct scan *scan, const struct batch *batch,
                                   const struct access_columns *accesses)
{
    const struct selection *selection = scan->loom.selection;
    size_t count = accesses->count;
    bool *kept = scan->kept;
    if (!batch->in_function) {
        memset(kept, false, count);
        return kept;
    }
    unsigned kinds = selection->kinds;
    const uint8_t *kind = accesses->kind;
    for (size_t i = 0; i < count; i++)
        kept[i] = kinds >> kind[i] & 1;
    if (selection->watches)
        objects_keep_watched(scan->loom.objects, batch->thread, accesses->address, accesses->size, count,
                             kept);
    if (selection->no_stack)
        objects_drop_stack(scan->loom.objects, batch->thread, accesses->address, count, kept);
    if (selection->shared)
        shared_bytes_keep(selection->shared_bytes, batch, accesses, kept);
    return kept;
}

static void finish(struct scan *scan)
{
    struct selection *selection = scan->loom.selection;
    if (scan->has_ended)
        return;
    scan->has_ended = true;
    selection->was_read = true;
    g_clear_error(&selection->failure);
    if (scan->kernel_batches && kernel_batches_met_pointers(scan->kernel_batches) &&
        trace_info(selection->trace)->format_version == 1)
        (selection->whole ? selection->whole : selection)->caveat =
            "a trace of version 1 does not say what the kernel wrote behind pointers, as for readv, recvmsg "
            "and "
            "clone3, so those writes are not shown; record again to see them";
    if (selection->watches && !objects_check_watches(scan->loom.objects, &selection->failure))
        return;
    if (selection->functions && !scan->has_met_function && scan->loom.purpose.request.flow) {
        g_autofree char *names = g_strjoinv(", --function ", selection->function_names);
        error_set(&selection->failure, ERROR_NO_MATCH,
                  "--function %s: the function never ran in the selected part of the trace; where the "
                  "compiler has inlined it, it is not entered",
                  names);
    }
}

static void name_ended_space(struct scan *scan, struct batch *batch)
{
    batch->memory.ended_space = endings_take(&scan->endings);
    batch->memory.has_ended_space = !code_homes_lie_in(scan->code_homes, batch->memory.ended_space);
}

static inline void take_instructions(struct scan *scan, struct batch *batch)
{
    struct access_columns *accesses = &batch->accesses;
    batch->flow.kept = batch->in_function && (scan->loom.selection->kinds & KIND_BIT(ACCESS_FETCH));
    accesses->variant =
        scan->running->has_variants && accesses->count ? variants_of_batch(scan->variants, batch) : NULL;
    accesses->kept = accesses->count && (scan->filters_accesses || !batch->in_function)
                         ? filter_accesses(scan, batch, accesses)
                         : NULL;
}

/* Completes the batch that a cursor has made. False if the reader does not want it. */
static inline bool take(struct scan *scan, struct batch *batch, enum outcome outcome)
{
    if (scan->is_ordered)
        batch->time_ns = scan->now_ns = MAX(scan->now_ns, batch->time_ns);
    scan->is_in_scope = outcome == OUTCOME_BATCH;
    if (scan->views)
        batch->memory.views = view_tracker_at(scan->views, batch->image, batch->time_ns);
    batch->memory.has_ended_space = false;
    if (G_UNLIKELY(scan->kernel_batches))
        kernel_batches_take(scan->kernel_batches, batch);
    if (batch->type == BATCH_EVENT) {
        take_event(scan, batch);
        return scan->is_in_scope ? scan->loom.purpose.request.events : scan->loom.purpose.for_cutting;
    }
    if (G_UNLIKELY(scan->endings.ended.size))
        name_ended_space(scan, batch);
    scan->has_met_function |= batch->in_function;
    if (batch->type == BATCH_INSTRUCTIONS)
        take_instructions(scan, batch);
    return true;
}

/* Turns the latest batch into the next kernel write that follows from it and that the filters keep. */
static bool next_kernel_write(struct scan *scan, struct batch *batch)
{
    while (kernel_batches_next(scan->kernel_batches, batch)) {
        struct access_columns access = kernel_write_as_columns(&batch->kernel_write);
        if (filter_accesses(scan, batch, &access)[0])
            return true;
    }
    return false;
}

const struct batch *scan_next(struct scan *scan)
{
    while (scan->running || start_turn(scan)) {
        if (G_UNLIKELY(scan->kernel_batches) && next_kernel_write(scan, &scan->loom.batch))
            return &scan->loom.batch;
        struct strand *strand = scan->running;
        enum outcome outcome = strand_next(strand);
        if (outcome <= OUTCOME_BACKGROUND) {
            if (take(scan, &scan->loom.batch, outcome))
                return &scan->loom.batch;
            continue;
        }
        scan->running = NULL;
        if (outcome == OUTCOME_WAITING) {
            turns_wait(&scan->turns, strand);
        } else {
            turns_remove(&scan->turns, strand);
            feed_give_back(scan->feed, strand_end(strand));
        }
    }
    finish(scan);
    return NULL;
}

uint64_t scan_time_ns(struct scan *scan, uint64_t instr)
{
    if (scan->loom.batch.type == BATCH_KERNEL_WRITE) /* Its instruction may lie in an earlier chunk. */
        return scan->loom.batch.time_ns;
    struct reading *reading = scan->running->reading;
    g_assert(instr - reading->first < reading->length);
    return timeline_time_ns(&reading->load->timeline, instr - reading->first);
}

void scan_times_ns(struct scan *scan, uint64_t instr, size_t count, uint64_t *times_ns)
{
    if (scan->loom.batch.type == BATCH_KERNEL_WRITE) {
        *times_ns = scan->loom.batch.time_ns;
        return;
    }
    struct reading *reading = scan->running->reading;
    g_assert(instr >= reading->first && instr + count - reading->first <= reading->length);
    timeline_times_ns(&reading->load->timeline, instr - reading->first, count, times_ns);
}

bool scan_is_in_scope(const struct scan *scan)
{
    return scan->is_in_scope;
}

const struct chunk *scan_chunk(const struct scan *scan)
{
    return scan->running->reading->load->chunk;
}

struct slot_stack scan_return_slots(struct scan *scan)
{
    const struct buffer *slots = &scan->loom.slots;
    if (scan->loom.batch.type == BATCH_EVENT || !scan->loom.batch.after_gap)
        strand_list_slots(scan->running);
    return (struct slot_stack){(const struct return_slot *)slots->bytes,
                               slots->size / sizeof(struct return_slot)};
}

void scan_skip_plain_instructions(struct scan *scan, bool skips)
{
    scan->running->hurries = skips;
}

struct objects *scan_objects(struct scan *scan)
{
    return scan->loom.objects;
}

struct code_address scan_code_address(struct scan *scan, uint32_t image, uint64_t pc)
{
    struct code_address found = loom_code_address(&scan->loom, image, scan->loom.batch.time_ns, pc);
    if (found.module != NO_MODULE || !scan->running)
        return found;
    return loom_code_address(&scan->loom, image, scan->running->reading->load->chunk->end_ns, pc);
}

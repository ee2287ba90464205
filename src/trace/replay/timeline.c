#include "trace/replay/timeline.h"

#include "trace/replay/fast_forward.h"

enum { LOCK_UNTOUCHED = 1, LOCK_CHANGED };

struct anchor {
    uint64_t instr, time_ns;
};

/* What one instruction means for the order of threads. */
struct ordering {
    uint64_t instr;
    uint64_t before_ticks, after_ticks; /* Or 0. */
    uint64_t address;                   /* Of its last OP_ACCESS. */
    uint64_t read, written;
    bool accesses, stores, is_atomic, has_values, acquires;
};

struct builder {
    struct timeline *timeline;
    const struct loaded_chunk *loaded;
    struct anchor last;
    struct event_stream events; /* The first that has no anchor yet. */
    size_t event_anchor;        /* The place in the list of the latest event's anchor. */
    bool has_heap_events;       /* Undated ones, since that. */
};

static void add_anchor(struct builder *builder, uint64_t instr, uint64_t time_ns)
{
    builder->last = (struct anchor){instr, time_ns};
    buffer_put(&builder->timeline->anchors, &builder->last, sizeof builder->last);
}

static void add_stamp(struct builder *builder, uint64_t instr, uint64_t ticks)
{
    add_anchor(builder, instr, loaded_chunk_time_ns(builder->loaded, ticks, builder->last.time_ns));
}

static size_t anchor_count(const struct timeline *timeline)
{
    return timeline->anchors.size / sizeof(struct anchor);
}

/* The thread was off its processor somewhere among the anchors from `first` on. So nothing is spread between
 * two of those: what follows an anchor's own instruction is dated just before the next anchor. A time must
 * still say which object an access met. So where heap blocks come and go in between, as they do only in a
 * thread that shares no memory, each instruction gets a nanosecond of its own. */
static void stop_interpolating(struct timeline *timeline, size_t first, bool has_heap_events)
{
    size_t count = anchor_count(timeline), added = count - 1 - first;
    buffer_reserve(&timeline->anchors, added * sizeof(struct anchor));
    timeline->anchors.size += added * sizeof(struct anchor);
    struct anchor *anchors = (struct anchor *)timeline->anchors.bytes;
    for (size_t i = count - 1; i > first; i--) {
        struct anchor start = anchors[i - 1], end = anchors[i];
        uint64_t instr = MIN(start.instr + 1, end.instr), lead_ns = has_heap_events ? end.instr - instr : 1;
        anchors[2 * i - first] = end;
        anchors[2 * i - first - 1] =
            (struct anchor){instr, end.time_ns - MIN(lead_ns, end.time_ns - start.time_ns)};
    }
}

static void add_events_up_to(struct builder *builder, uint64_t instr)
{
    const struct event *event = &builder->events.next.event;
    for (; builder->events.valid && event->instr <= instr; event_stream_advance(&builder->events)) {
        if (!event->ticks) {
            builder->has_heap_events |= event->type == EVENT_ALLOCATE || event->type == EVENT_RELEASE;
            continue;
        }
        if (event->type == EVENT_SYSCALL && event->instr > builder->last.instr)
            add_stamp(builder, event->instr - 1, event->ticks);
        add_stamp(builder, event->instr, event->ticks);
        if (event_tells_of_preemption(event))
            stop_interpolating(builder->timeline, builder->event_anchor, builder->has_heap_events);
        builder->event_anchor = anchor_count(builder->timeline) - 1;
        builder->has_heap_events = false;
    }
}

static void observe_atomic(struct ordering *ordering, const struct op *op, const uint64_t *registers)
{
    uint64_t mask = op->size < 8 ? (UINT64_C(1) << op->size * 8) - 1 : UINT64_MAX;
    uint64_t read = registers[op->base] & mask;
    bool compared_equal = op->kind == ATOMIC_COMPARE && read == (registers[op->target] & mask);
    ordering->is_atomic = true;
    ordering->has_values = op->kind != ATOMIC_OTHER;
    ordering->acquires = !ordering->has_values || read == 0 || compared_equal;
    ordering->read = ordering->written = read;
    if (op->kind == ATOMIC_EXCHANGE || compared_equal)
        ordering->written = registers[op->index] & mask;
    else if (op->kind == ATOMIC_ADD)
        ordering->written = (read + registers[op->index]) & mask;
}

static void observe(struct ordering *ordering, const struct op *op, const uint64_t *registers)
{
    if (op->code == OP_ACCESS) {
        ordering->address = op_address(op, registers);
        ordering->accesses = true;
        ordering->stores = op->kind == ACCESS_WRITE;
    } else if (op->code == OP_STAMP) {
        *(op->kind == STAMP_BEFORE ? &ordering->before_ticks : &ordering->after_ticks) = registers[op->base];
    } else if (op->code == OP_ATOMIC) {
        observe_atomic(ordering, op, registers);
    }
}

/* Plays the next instruction that may matter. False at the end of the chunk. */
static bool next_ordering(struct player *player, const struct access_plan *plan,
                          const struct address_filter *written, struct ordering *ordering)
{
    const struct op *op;
    while (!player->edge || !(op = player_next_op(player, BLOCK_MAX_INSTRUCTIONS))) {
        fast_forward_to_ordering(player, plan, written);
        if (!player_next_record(player))
            return false;
    }
    *ordering = (struct ordering){.instr = player->instr + op->instruction};
    for (unsigned limit = op->instruction + 1U; op; op = player_next_op(player, limit))
        observe(ordering, op, player->registers);
    return true;
}

static const struct access_plan *for_fast_forward(struct access_plan *plan)
{
    return plan->has_routines ? plan : access_plan_need(plan);
}

static void note_lock(struct timeline *timeline, const struct ordering *ordering, bool *stamped)
{
    *stamped |= ordering->before_ticks || ordering->after_ticks;
    if (ordering->is_atomic && ordering->accesses)
        *map64_at(&timeline->locks, ordering->address) = LOCK_UNTOUCHED;
}

/* Goes by one record alone. False if a stamp depends on earlier ones, or a lock's address that matters. */
static bool inspect_record(struct timeline *timeline, const struct edge *edge, const uint64_t *values,
                           bool *stamped, bool *misses_locks)
{
    uint64_t registers[REGISTER_COUNT] = {[REGISTER_PC] = edge->block->pc};
    uint32_t evident = SELF_EVIDENT;
    for (const struct op *op = edge->block->ops, *end = op + edge->op_count; op < end;) {
        struct ordering ordering = {0};
        bool has_address = true;
        for (unsigned instruction = op->instruction; op < end && op->instruction == instruction; op++) {
            if (op->code == OP_STAMP && !op_reads_only(op, evident))
                return false;
            has_address = op->code == OP_ACCESS ? op_reads_only(op, evident) : has_address;
            evident = op_keep_evident(op, evident);
            op_run(op, registers, &values);
            observe(&ordering, op, registers);
        }
        *misses_locks |= ordering.is_atomic && !has_address;
        ordering.accesses &= has_address;
        note_lock(timeline, &ordering, stamped);
    }
    return !(*misses_locks && *stamped);
}

/* Collects the addresses that atomics touch, and returns whether any stamp is not 0. Mostly both can be seen
 * without playing the records in between. */
static bool find_locks(struct timeline *timeline, const struct loaded_chunk *loaded, struct access_plan *plan)
{
    const struct records *records = &loaded->records;
    bool stamped = false, misses_locks = false;
    uint64_t left = records_count_trait(records, TRAIT_STAMPS);
    const uint64_t *values = records->values;
    for (const uint32_t *step = records->steps; left; values += records->edges[*step++].value_count) {
        const struct edge *edge = &records->edges[*step];
        if (edge->traits & TRAIT_STAMPS && !inspect_record(timeline, edge, values, &stamped, &misses_locks))
            break;
        left -= (edge->traits & TRAIT_STAMPS) != 0;
    }
    if (left == 0)
        return stamped;
    struct player player;
    struct ordering ordering;
    for (player_start(&player, loaded); next_ordering(&player, for_fast_forward(plan), NULL, &ordering);)
        note_lock(timeline, &ordering, &stamped);
    return stamped;
}

static void forget_lock(struct held_locks *held, uint64_t address)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < held->count; i++) {
        if (held->addresses[i] != address)
            held->addresses[kept++] = held->addresses[i];
    }
    held->count = kept;
}

static void hold_lock(struct held_locks *held, uint64_t address)
{
    if (held->count == HELD_LOCKS)
        forget_lock(held, held->addresses[0]);
    held->addresses[held->count++] = address;
}

/* An attempt that changes nothing neither takes a lock nor gives one up. */
static void note_atomic(struct builder *builder, const struct ordering *ordering, uint64_t before_ns)
{
    struct timeline *timeline = builder->timeline;
    struct atomic_use use = {
        .instr = ordering->instr,
        .address = ordering->address,
        .before_ns = before_ns,
        .after_ns = builder->last.time_ns,
        .read = ordering->read,
        .written = ordering->written,
        .has_values = ordering->has_values,
    };
    buffer_put(&timeline->atomics, &use, sizeof use);
    if (ordering->has_values && ordering->read == ordering->written)
        return;
    *map64_at(&timeline->locks, ordering->address) = LOCK_CHANGED;
    forget_lock(&timeline->held, ordering->address);
    if (ordering->acquires)
        hold_lock(&timeline->held, ordering->address);
}

static void add_instruction(struct builder *builder, const struct ordering *ordering)
{
    struct timeline *timeline = builder->timeline;
    add_events_up_to(builder, ordering->instr);
    if (ordering->before_ticks)
        add_stamp(builder, ordering->instr, ordering->before_ticks);
    uint64_t before_ns = builder->last.time_ns;
    if (ordering->stores && !ordering->is_atomic && map64_get(&timeline->locks, ordering->address)) {
        add_anchor(builder, ordering->instr, before_ns);
        *map64_at(&timeline->locks, ordering->address) = LOCK_CHANGED;
        forget_lock(&timeline->held, ordering->address);
    }
    if (ordering->after_ticks && ordering->acquires)
        add_stamp(builder, ordering->instr, ordering->after_ticks);
    if (ordering->after_ticks)
        add_stamp(builder, ordering->instr + 1, ordering->after_ticks);
    if (ordering->after_ticks && ordering->is_atomic && ordering->accesses)
        note_atomic(builder, ordering, before_ns);
}

/* With NULL for `plan` only events give anchors. */
static void place_anchors(struct timeline *timeline, const struct loaded_chunk *loaded,
                          const struct access_plan *plan)
{
    timeline->anchors.size = timeline->atomics.size = timeline->current = timeline->held.count = 0;
    struct builder builder = {.timeline = timeline, .loaded = loaded};
    event_stream_start(&builder.events, loaded->events);
    add_anchor(&builder, 0, loaded->chunk.start_ns);
    if (plan) {
        struct address_filter written = {0};
        for (size_t i = 0; i < timeline->locks.capacity; i++) {
            if (timeline->locks.entries[i].value)
                address_filter_add(&written, timeline->locks.entries[i].key);
        }
        struct player player;
        struct ordering ordering;
        for (player_start(&player, loaded); next_ordering(&player, plan, &written, &ordering);)
            add_instruction(&builder, &ordering);
    }
    add_events_up_to(&builder, UINT64_MAX);
    add_anchor(&builder, loaded->chunk.counts.instructions, loaded->chunk.end_ns);
}

void timeline_build(struct timeline *timeline, const struct loaded_chunk *loaded, struct access_plan *plan,
                    const struct held_locks *carried)
{
    map64_clear(&timeline->locks);
    bool stamped = plan && find_locks(timeline, loaded, plan);
    if (!stamped)
        map64_clear(&timeline->locks);
    timeline->carried = *carried;
    for (unsigned i = 0; plan && i < carried->count; i++)
        *map64_at(&timeline->locks, carried->addresses[i]) = LOCK_UNTOUCHED;
    place_anchors(timeline, loaded, plan && (stamped || carried->count) ? for_fast_forward(plan) : NULL);
}

/* Whether the anchors are those that `held` would have given. */
static bool agrees_with_locks(const struct timeline *timeline, const struct held_locks *held)
{
    struct held_locks needless = timeline->carried;
    for (unsigned i = 0; i < held->count; i++) {
        if (!map64_get(&timeline->locks, held->addresses[i]))
            return false;
        forget_lock(&needless, held->addresses[i]);
    }
    for (unsigned i = 0; i < needless.count; i++) {
        if (map64_get(&timeline->locks, needless.addresses[i]) == LOCK_CHANGED)
            return false;
    }
    return true;
}

void timeline_carry_locks(struct timeline *timeline, const struct loaded_chunk *loaded,
                          struct access_plan *plan, struct held_locks *held)
{
    if (!agrees_with_locks(timeline, held))
        timeline_build(timeline, loaded, plan, held);
    struct held_locks before = *held;
    held->count = 0;
    for (unsigned i = 0; i < before.count; i++) {
        if (map64_get(&timeline->locks, before.addresses[i]) == LOCK_UNTOUCHED)
            hold_lock(held, before.addresses[i]);
    }
    for (unsigned i = 0; i < timeline->held.count; i++)
        hold_lock(held, timeline->held.addresses[i]);
}

void timeline_free(struct timeline *timeline)
{
    buffer_free(&timeline->anchors);
    buffer_free(&timeline->atomics);
    map64_clear(&timeline->locks);
}

/* a * b / c, rounded down, where that is at most `a` or `b`. */
static uint64_t scale(uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t product;
    return __builtin_mul_overflow(a, b, &product) ? (uint64_t)((__uint128_t)a * b / c) : product / c;
}

uint64_t timeline_time_ns(struct timeline *timeline, uint64_t instr)
{
    const struct anchor *anchors = (const struct anchor *)timeline->anchors.bytes;
    while (anchors[timeline->current].instr > instr)
        timeline->current--;
    while (anchors[timeline->current + 1].instr <= instr)
        timeline->current++;
    const struct anchor *from = &anchors[timeline->current], *to = from + 1;
    return from->time_ns + scale(to->time_ns - from->time_ns, instr - from->instr, to->instr - from->instr);
}

/* a / b with 64 bits of fraction, a little too large. For b below 2^32, the sum of b of these is still less
 * than 1 / b too large, so its whole part is exact. */
static __uint128_t fixed_point(uint64_t a, uint64_t b)
{
    return ((__uint128_t)a << 64) / b + 1;
}

void timeline_times_ns(struct timeline *timeline, uint64_t instr, size_t count, uint64_t *times_ns)
{
    for (uint64_t end = instr + count; instr < end;) {
        uint64_t time_ns = timeline_time_ns(timeline, instr);
        const struct anchor *from = (const struct anchor *)timeline->anchors.bytes + timeline->current;
        uint64_t span = from[1].instr - from->instr, span_ns = from[1].time_ns - from->time_ns;
        uint64_t rest = span_ns * (instr - from->instr) - (time_ns - from->time_ns) * span;
        __uint128_t now = ((__uint128_t)time_ns << 64) + fixed_point(rest, span);
        __uint128_t step = fixed_point(span_ns, span);
        for (uint64_t stop = MIN(end, from[1].instr); instr < stop; instr++, now += step)
            *times_ns++ = (uint64_t)(now >> 64);
    }
}

uint64_t timeline_reach(const struct timeline *timeline, uint64_t time_ns, uint64_t slack_ns)
{
    const struct anchor *from = (const struct anchor *)timeline->anchors.bytes + timeline->current;
    const struct anchor *last = (const struct anchor *)(timeline->anchors.bytes + timeline->anchors.size) - 1;
    if (time_ns >= last->time_ns)
        return last->instr;
    if (time_ns < from->time_ns)
        return from->instr;
    /* A thread's turn in a merge may span thousands of anchors, and is asked for again at each. So this is an
     * exponential search. */
    for (ptrdiff_t step = 1; from[1].time_ns <= time_ns; step *= 2) {
        while (step >= last - from || from[step].time_ns > time_ns)
            step /= 2;
        from += step;
    }
    uint64_t span = from[1].instr - from->instr, span_ns = from[1].time_ns - from->time_ns;
    uint64_t later_ns = time_ns - from->time_ns + 1;
    if (span == 0 || span_ns - later_ns <= slack_ns)
        return from[1].instr;
    later_ns += slack_ns;
    uint64_t offset = scale(later_ns, span, span_ns);
    return from->instr + offset + (scale(span_ns, offset, span) < later_ns);
}

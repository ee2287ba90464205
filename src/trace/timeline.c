#include "trace/timeline.h"

#include "trace/player.h"

struct anchor {
    uint64_t instr, time_ns;
};

/* What one instruction means for the order of threads. */
struct ordering {
    uint64_t instr;
    uint64_t before_ticks, after_ticks; /* Or 0. */
    uint64_t address;                   /* Of its last OP_ACCESS. */
    bool accesses, stores, is_atomic, acquires;
};

struct builder {
    struct timeline *timeline;
    const struct loaded_chunk *loaded;
    struct anchor last;
    struct event_stream events; /* The first that has no anchor yet. */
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

static void add_events_up_to(struct builder *builder, uint64_t instr)
{
    const struct event *event = &builder->events.next.event;
    for (; builder->events.valid && event->instr <= instr; event_stream_advance(&builder->events)) {
        if (!event->ticks)
            continue;
        if (event->type == EVENT_SYSCALL && event->instr > builder->last.instr)
            add_stamp(builder, event->instr - 1, event->ticks);
        add_stamp(builder, event->instr, event->ticks);
    }
}

static bool looks_like_acquire(const struct op *op, const uint64_t *registers)
{
    uint64_t mask = op->size < 8 ? (UINT64_C(1) << op->size * 8) - 1 : UINT64_MAX;
    uint64_t read = registers[op->base] & mask;
    return op->kind == ATOMIC_OTHER || read == 0 ||
           (op->kind == ATOMIC_COMPARE && read == (registers[op->target] & mask));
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
        ordering->is_atomic = true;
        ordering->acquires = looks_like_acquire(op, registers);
    }
}

/* Plays the next instruction that has any operations. False at the end of the chunk. */
static bool next_ordering(struct player *player, struct ordering *ordering)
{
    const struct op *op;
    while (!player->edge || !(op = player_next_op(player, BLOCK_MAX_INSTRUCTIONS))) {
        if (!player_next_record(player))
            return false;
    }
    *ordering = (struct ordering){.instr = player->instr + op->instruction};
    for (unsigned limit = op->instruction + 1U; op; op = player_next_op(player, limit))
        observe(ordering, op, player->registers);
    return true;
}

/* Collects the addresses that atomics touch, and returns whether any stamp is not 0. */
static bool find_locks(const struct loaded_chunk *loaded, GHashTable *locks)
{
    bool stamped = false;
    struct player player;
    struct ordering ordering;
    for (player_start(&player, loaded); next_ordering(&player, &ordering);) {
        stamped |= ordering.before_ticks || ordering.after_ticks;
        if (ordering.is_atomic && ordering.accesses && !g_hash_table_contains(locks, &ordering.address))
            g_hash_table_add(locks, g_memdup2(&ordering.address, sizeof ordering.address));
    }
    return stamped;
}

static void add_instruction(struct builder *builder, const struct ordering *ordering, GHashTable *locks)
{
    add_events_up_to(builder, ordering->instr);
    if (ordering->before_ticks)
        add_stamp(builder, ordering->instr, ordering->before_ticks);
    if (ordering->stores && !ordering->is_atomic && g_hash_table_contains(locks, &ordering->address))
        add_anchor(builder, ordering->instr, builder->last.time_ns);
    if (ordering->after_ticks && ordering->acquires)
        add_stamp(builder, ordering->instr, ordering->after_ticks);
    if (ordering->after_ticks)
        add_stamp(builder, ordering->instr + 1, ordering->after_ticks);
}

void timeline_build(struct timeline *timeline, const struct loaded_chunk *loaded)
{
    timeline->anchors.size = timeline->current = 0;
    struct builder builder = {.timeline = timeline, .loaded = loaded};
    event_stream_start(&builder.events, loaded->events);
    add_anchor(&builder, 0, loaded->chunk.start_ns);

    GHashTable *locks = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (records_count_trait(&loaded->records, TRAIT_STAMPS) && find_locks(loaded, locks)) {
        struct player player;
        struct ordering ordering;
        for (player_start(&player, loaded); next_ordering(&player, &ordering);)
            add_instruction(&builder, &ordering, locks);
    }
    g_hash_table_unref(locks);

    add_events_up_to(&builder, UINT64_MAX);
    add_anchor(&builder, loaded->chunk.counts.instructions, loaded->chunk.end_ns);
}

void timeline_free(struct timeline *timeline)
{
    buffer_free(&timeline->anchors);
}

uint64_t timeline_time_ns(struct timeline *timeline, uint64_t instr)
{
    const struct anchor *anchors = (const struct anchor *)timeline->anchors.bytes;
    while (anchors[timeline->current + 1].instr <= instr)
        timeline->current++;
    const struct anchor *from = &anchors[timeline->current], *to = from + 1;
    __uint128_t scaled = (__uint128_t)(to->time_ns - from->time_ns) * (instr - from->instr);
    return from->time_ns + (uint64_t)(scaled / (to->instr - from->instr));
}

/* routine_store.c: the routines that a chunk adds get pages of their own, so that no page is ever writable
 * and executable at once.
 *
 * Routines are never freed one by one. The store starts afresh in a new arena, and the old one goes with the
 * last chunk that uses it. It does so when it is full, and when most of what it holds is for blocks that
 * repeat the shapes of others, as those of processes that have ended do. Blocks that come back afterwards
 * show how many are still in use, and it waits for as many new ones again. So at most half of its work is
 * repeated. */
#include "trace/replay/jit/routine_store.h"

#include <sys/mman.h>

#include "base/map64.h"
#include "trace/replay/jit/codegen.h"

enum {
    ARENA_BYTES = 256 << 20,
    MARGIN_BYTES = 1 << 20, /* No routine is as long. */
    SMALL_STORE_BYTES = 4 << 20,
    PAGE_BYTES = 4096,
    PREFETCH_EDGES = 8,
};

/* An edge's state is its runs so far, while they are not worthwhile; or this; or
 * offset of its code << 32 | whether it orders << 16 | number of accesses. */
#define STATE_IMPOSSIBLE ((uint64_t)NO_PLAN)

struct routine_store {
    struct routine_maker maker;
    GMutex lock;
    struct routine_arena *arena; /* NULL until it is needed. */
    size_t used_bytes;
    bool has_failed;
    struct map64 states;
    /* Sets, 64 to an entry: the shapes and the blocks of this arena, and the blocks of any. */
    struct map64 shapes, blocks, all_blocks;
    size_t shape_count, block_count;
    size_t returned_count; /* Of the blocks that a former arena had too. */
    struct access_plan plan;
    struct buffer fresh; /* What will lie at `used_bytes`. */
};

struct routine_store *routine_store_new(const struct routine_maker *maker)
{
    struct routine_store *store = g_new0(struct routine_store, 1);
    store->maker = *maker;
    g_mutex_init(&store->lock);
    return store;
}

void routine_store_free(struct routine_store *store)
{
    g_clear_pointer(&store->arena, routine_arena_release);
    map64_clear(&store->states);
    map64_clear(&store->shapes);
    map64_clear(&store->blocks);
    map64_clear(&store->all_blocks);
    access_plan_free(&store->plan);
    buffer_free(&store->fresh);
    g_mutex_clear(&store->lock);
    g_free(store);
}

static void *new_address_store(void)
{
    return routine_store_new(&address_routines);
}

struct routine_store *trace_routines(struct trace *trace)
{
    return trace_replay_cache(trace, new_address_store, (GDestroyNotify)routine_store_free);
}

static uint64_t key_of(const struct routine_store *store, const struct edge *edge)
{
    return (uint64_t)(store->maker.is_by_shape ? edge->block->shape : edge->block->id) << 4 | edge->exit;
}

/* Returns whether the key was new. */
static bool add_to_set(struct map64 *set, uint64_t key)
{
    uint64_t *bits = map64_at(set, key / 64), bit = UINT64_C(1) << key % 64, before = *bits;
    *bits |= bit;
    return !(before & bit);
}

static void count_block(struct routine_store *store, const struct block *block)
{
    if (!add_to_set(&store->blocks, block->id))
        return;
    store->block_count++;
    store->shape_count += add_to_set(&store->shapes, block->shape);
    store->returned_count += !add_to_set(&store->all_blocks, block->id);
}

static uint64_t compile(struct routine_store *store, const struct edge *edge)
{
    struct buffer *fresh = &store->fresh;
    if (store->used_bytes + fresh->size > ARENA_BYTES - MARGIN_BYTES)
        return STATE_IMPOSSIBLE;
    size_t padding = -fresh->size % sizeof(struct fixed_group);
    memset(buffer_reserve(fresh, padding), 0, padding);
    fresh->size += padding;
    access_plan_build_edge(&store->plan, edge, store->maker.is_by_shape);
    size_t entry = codegen_can_write(&store->plan)
                       ? store->maker.write(store->maker.context, fresh, &store->plan, edge)
                       : NO_ENTRY;
    if (entry == NO_ENTRY)
        return STATE_IMPOSSIBLE;
    const struct edge_plan *plan = (const struct edge_plan *)store->plan.edges.bytes;
    return (store->used_bytes + entry) << 32 | (uint64_t)plan->orders << 16 | plan->access_count;
}

static uint64_t update_state(struct routine_store *store, const struct edge *edge)
{
    if (!edge->runs || edge->exit == LOG_EXIT_CUT)
        return STATE_IMPOSSIBLE;
    uint64_t *state = map64_at(&store->states, key_of(store, edge));
    if (*state == 0 && !store->maker.is_by_shape)
        count_block(store, edge->block);
    if (*state < store->maker.worthwhile_runs && (*state += edge->runs) >= store->maker.worthwhile_runs)
        *state = compile(store, edge);
    return *state;
}

static bool install_fresh(struct routine_store *store)
{
    size_t size_bytes = (store->fresh.size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    uint8_t *pages = store->arena->bytes + store->used_bytes;
    if (size_bytes == 0)
        return true;
    if (size_bytes > ARENA_BYTES - store->used_bytes ||
        mprotect(pages, size_bytes, PROT_READ | PROT_WRITE) != 0)
        return false;
    memcpy(pages, store->fresh.bytes, store->fresh.size);
    store->used_bytes += size_bytes;
    store->fresh.size = 0;
    return mprotect(pages, size_bytes, PROT_READ | PROT_EXEC) == 0;
}

static bool link_edges(struct routine_store *store, const struct records *records, struct routine *routines)
{
    for (uint32_t i = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        if (i + PREFETCH_EDGES < records->edge_count && edge[PREFETCH_EDGES].runs && store->states.count)
            __builtin_prefetch(map64_home(&store->states, key_of(store, edge + PREFETCH_EDGES)));
        uint64_t state = update_state(store, edge);
        routines[i] = (struct routine){(routine_code *)(uintptr_t)(store->arena->bytes + (state >> 32)),
                                       edge->block->pc,
                                       state >> 32 ? (uint16_t)state : NO_PLAN,
                                       edge->instruction_count,
                                       edge->value_count,
                                       state >> 16 & 1};
    }
    return install_fresh(store);
}

static size_t store_bytes(const struct routine_store *store)
{
    return store->used_bytes + store->states.capacity * sizeof *store->states.entries;
}

static bool should_start_afresh(const struct routine_store *store)
{
    return store_bytes(store) > ARENA_BYTES - 2 * MARGIN_BYTES ||
           (store_bytes(store) > SMALL_STORE_BYTES &&
            store->block_count > 2 * MAX(store->shape_count, store->returned_count));
}

static void start_afresh(struct routine_store *store)
{
    if (store->arena) { /* It may live long, and address space may be limited. */
        munmap(store->arena->bytes + store->used_bytes, ARENA_BYTES - store->used_bytes);
        store->arena->size_bytes = store->used_bytes;
        g_clear_pointer(&store->arena, routine_arena_release);
    }
    map64_clear(&store->states);
    map64_clear(&store->shapes);
    map64_clear(&store->blocks);
    store->shape_count = store->block_count = store->returned_count = 0;
    store->used_bytes = PAGE_BYTES; /* No code lies at offset 0. */
    store->arena = routine_arena_new(ARENA_BYTES);
}

bool routine_store_list(struct routine_store *store, const struct records *records, struct routine_list *list)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    g_clear_pointer(&list->arena, routine_arena_release);
    if (!CPU_IS_X86_64 || !cpu_has_extensions() || store->has_failed)
        return false;
    if (!store->arena || should_start_afresh(store))
        start_afresh(store);
    store->has_failed = !store->arena || !link_edges(store, records,
                                                     buffer_as_array(&list->by_edge, records->edge_count,
                                                                     sizeof(struct routine)));
    if (store->has_failed)
        return false;
    list->arena = store->arena;
    g_atomic_int_inc(&list->arena->references);
    return true;
}

size_t routine_store_bytes(struct routine_store *store)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    return store_bytes(store);
}

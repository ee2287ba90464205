/* routine_store.c: the routines that a chunk adds get pages of their own, so that no page is ever writable
 * and executable at once. */
#include "trace/routine_store.h"

#include <sys/mman.h>

#include "trace/coder.h"
#include "trace/map64.h"

enum {
    ARENA_BYTES = 256 << 20,
    SPARE_BYTES = 1 << 20, /* No routine is as long. */
    PAGE_BYTES = 4096,
    PREFETCH_EDGES = 8,
};

/* An edge's state is its runs so far, while they are not worthwhile; or this; or
 * offset of its code << 32 | whether it orders << 16 | number of accesses. */
#define STATE_IMPOSSIBLE ((uint64_t)NO_PLAN)

struct routine_store {
    struct routine_maker maker;
    GMutex lock;
    uint8_t *arena; /* NULL until it is needed. */
    size_t used_bytes;
    bool has_failed;
    struct map64 states;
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
    if (store->arena)
        munmap(store->arena, ARENA_BYTES);
    map64_clear(&store->states);
    access_plan_free(&store->plan);
    buffer_free(&store->fresh);
    g_mutex_clear(&store->lock);
    g_free(store);
}

static uint64_t key_of(const struct edge *edge)
{
    return (uint64_t)edge->block->id << 4 | edge->exit;
}

static uint64_t compile(struct routine_store *store, const struct edge *edge)
{
    struct buffer *fresh = &store->fresh;
    if (store->used_bytes + fresh->size > ARENA_BYTES - SPARE_BYTES)
        return STATE_IMPOSSIBLE;
    size_t padding = -fresh->size % sizeof(struct fixed_group);
    memset(buffer_reserve(fresh, padding), 0, padding);
    fresh->size += padding;
    access_plan_build_edge(&store->plan, edge);
    size_t entry = coder_can_write(&store->plan)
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
    uint64_t *state = map64_at(&store->states, key_of(edge));
    if (*state < store->maker.worthwhile_runs && (*state += edge->runs) >= store->maker.worthwhile_runs)
        *state = compile(store, edge);
    return *state;
}

static bool install_fresh(struct routine_store *store)
{
    size_t size_bytes = (store->fresh.size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    uint8_t *pages = store->arena + store->used_bytes;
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
            __builtin_prefetch(map64_home(&store->states, key_of(edge + PREFETCH_EDGES)));
        uint64_t state = update_state(store, edge);
        routines[i] = (struct routine){(routine_code *)(uintptr_t)(store->arena + (state >> 32)),
                                       edge->block->pc,
                                       state >> 32 ? (uint16_t)state : NO_PLAN,
                                       edge->instruction_count,
                                       edge->value_count,
                                       state >> 16 & 1};
    }
    return install_fresh(store);
}

bool routine_store_list(struct routine_store *store, const struct records *records, struct buffer *routines)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    if (!CPU_IS_X86_64 || !cpu_has_extensions() || store->has_failed)
        return false;
    if (!store->arena) {
        void *arena = mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        store->arena = arena == MAP_FAILED ? NULL : arena;
        store->used_bytes = PAGE_BYTES; /* No code lies at offset 0. */
    }
    store->has_failed =
        !store->arena ||
        !link_edges(store, records, buffer_as_array(routines, records->edge_count, sizeof(struct routine)));
    return !store->has_failed;
}

/* retention.c: events only ever leave the list, and only where a later one makes them idle:
 *
 * - A mapping, unmapping, mark or call gives way to a later one that is the same.
 * - A heap block and its release cancel each other. They stay, silent, until the address is used again, since
 * a realloc may fail and another thread's events may come late.
 * - If something was named while the block lived, its release may have ended that. So this pair is not
 * silent, and gives way only to a later such pair of the same address and size. */
#include "trace/write/retention.h"

#include "model/event_kinds.h"

enum { RELIC_VALUES = 8, SYSCALL_EXIT = 60 };

/* Stacks share their outer frames. */
struct stack_node {
    struct stack_node *caller;
    struct return_slot frame;
    size_t references;
};

struct relic {
    struct relic *previous, *next;
    struct relic *release;    /* Of a heap block, once it has one. */
    struct stack_node *stack; /* Of an allocation. */
    uint64_t ticks, instr;
    uint64_t namings; /* Those before it. */
    uint32_t thread;
    uint8_t type, value_count;
    bool silent;
    bool is_from_new;  /* An allocation with ALLOCATOR_NEW. */
    uint64_t fields[]; /* Only as many as its type needs, since millions may be kept. */
};

struct residue {
    struct relic *first, *last, *last_sealed;
    GHashTable *blocks; /* The latest heap block at each address, or a release that lacks one. */
    GHashTable *latest; /* A set of the relics that give way to their like. */
    uint64_t namings;
    size_t call_count;     /* In `latest`. */
    GPtrArray *last_stack; /* Of struct stack_node, outermost first. */
};

static unsigned telling_values(const struct relic *relic)
{
    return relic->type == EVENT_CALL ? event_kinds[EVENT_CALL].field_count : 2;
}

static guint hash_relic(const void *key)
{
    const struct relic *relic = key;
    uint64_t hash = relic->type;
    for (unsigned i = 0; i < telling_values(relic); i++)
        hash = (hash ^ relic->fields[i] ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (guint)(hash >> 32);
}

static gboolean are_alike(const void *a, const void *b)
{
    const struct relic *left = a, *right = b;
    return left->type == right->type && !left->release == !right->release &&
           memcmp(left->fields, right->fields, telling_values(left) * sizeof *left->fields) == 0;
}

static struct stack_node *stack_hold(struct stack_node *node)
{
    if (node)
        node->references++;
    return node;
}

static void stack_drop(void *pointer)
{
    for (struct stack_node *node = pointer, *caller; node && --node->references == 0; node = caller) {
        caller = node->caller;
        g_free(node);
    }
}

static struct stack_node *stack_store(GPtrArray *last, struct slot_stack stack)
{
    size_t depth = 0;
    while (depth < MIN(last->len, stack.depth) && memcmp(&((struct stack_node *)last->pdata[depth])->frame,
                                                         &stack.frames[depth], sizeof *stack.frames) == 0)
        depth++;
    g_ptr_array_set_size(last, (int)depth);
    struct stack_node *node = depth ? last->pdata[depth - 1] : NULL;
    for (; depth < stack.depth; depth++) {
        node = g_memdup2(&(struct stack_node){stack_hold(node), stack.frames[depth], 1}, sizeof *node);
        g_ptr_array_add(last, node);
    }
    return stack_hold(node);
}

struct residue *residue_new(void)
{
    struct residue *residue = g_new0(struct residue, 1);
    residue->blocks = g_hash_table_new(NULL, NULL);
    residue->latest = g_hash_table_new(hash_relic, are_alike);
    residue->last_stack = g_ptr_array_new_with_free_func(stack_drop);
    return residue;
}

static void remove_one(struct residue *residue, struct relic *relic)
{
    *(relic->previous ? &relic->previous->next : &residue->first) = relic->next;
    *(relic->next ? &relic->next->previous : &residue->last) = relic->previous;
    stack_drop(relic->stack);
    g_free(relic);
}

static void remove_with_release(struct residue *residue, struct relic *relic)
{
    if (relic->release)
        remove_one(residue, relic->release);
    remove_one(residue, relic);
}

void residue_free(struct residue *residue)
{
    if (!residue)
        return;
    for (struct relic *relic = residue->first, *next; relic; relic = next) {
        next = relic->next;
        stack_drop(relic->stack);
        g_free(relic);
    }
    g_hash_table_unref(residue->blocks);
    g_hash_table_unref(residue->latest);
    g_ptr_array_unref(residue->last_stack);
    g_free(residue);
}

bool residue_wants(const struct event *event)
{
    return (event->type >= EVENT_SPAWN && event->type <= EVENT_WATCH) || event->type == EVENT_CALL ||
           (event->type == EVENT_SYSCALL && event->syscall.number == SYSCALL_EXIT); /* That ends a stack. */
}

static struct relic *append(struct residue *residue, uint32_t thread, const struct event *event)
{
    uint8_t count =
        event->type == EVENT_CALL
            ? sizeof event->call / sizeof(uint64_t)
            : (uint8_t)CLAMP(event->value_count, event->type == EVENT_ALLOCATE ? 3 : 2, RELIC_VALUES);
    struct relic *relic = g_malloc(sizeof *relic + count * sizeof *relic->fields);
    *relic = (struct relic){.previous = residue->last,
                            .ticks = event->ticks,
                            .instr = event->instr,
                            .namings = residue->namings,
                            .thread = thread,
                            .type = (uint8_t)event->type,
                            .value_count = count,
                            .is_from_new = event->type == EVENT_ALLOCATE &&
                                           event->allocation.allocator == ALLOCATOR_NEW};
    memcpy(relic->fields, event_fields(event), count * sizeof *relic->fields);
    *(residue->last ? &residue->last->next : &residue->first) = relic;
    return residue->last = relic;
}

static void replace_its_like(struct residue *residue, struct relic *relic)
{
    struct relic *earlier = g_hash_table_lookup(residue->latest, relic);
    g_hash_table_add(residue->latest, relic);
    if (earlier)
        remove_with_release(residue, earlier);
    else
        residue->call_count += relic->type == EVENT_CALL;
}

/* In batches, since it goes over the whole list. */
static void forget_old_calls(struct residue *residue)
{
    if (residue->call_count < 2 * (size_t)RESIDUE_MAX_CALLS)
        return;
    size_t newer = 0;
    for (struct relic *relic = residue->last, *previous; residue->call_count > RESIDUE_MAX_CALLS;
         relic = previous) {
        previous = relic->previous;
        if (relic->type == EVENT_CALL && ++newer > RESIDUE_MAX_CALLS) {
            g_hash_table_remove(residue->latest, relic);
            remove_one(residue, relic);
            residue->call_count--;
        }
    }
}

static bool is_later(const struct relic *known, const struct relic *arrival)
{
    return known && known->thread != arrival->thread && known->ticks > arrival->ticks;
}

/* Another block takes the place of `old` in the table. */
static void displace(struct residue *residue, struct relic *old, bool by_new)
{
    if (old->type == EVENT_RELEASE)
        return;
    if (!old->release && by_new && !old->is_from_new)
        return; /* The new one is carved out of it. */
    if (old->release && !old->silent)
        replace_its_like(residue, old);
    else
        remove_with_release(residue, old);
}

static void cancel(struct residue *residue, struct relic *block, struct relic *release)
{
    block->release = release;
    block->silent = release->silent = block->namings == residue->namings;
}

static void add_block(struct residue *residue, struct relic *block, struct relic *old, uint64_t address)
{
    if (is_later(old, block) && old->type == EVENT_ALLOCATE) {
        remove_one(residue, block);
        return;
    }
    if (is_later(old, block))
        cancel(residue, block, old);
    else if (old)
        displace(residue, old, block->is_from_new);
    g_hash_table_insert(residue->blocks, GSIZE_TO_POINTER(address), block);
}

static void add_release(struct residue *residue, struct relic *release, struct relic *old, uint64_t address)
{
    bool is_idle = old && old->type == EVENT_RELEASE && old->namings == residue->namings;
    if (is_idle || is_later(old, release)) {
        remove_one(residue, release);
    } else if (old && old->type == EVENT_ALLOCATE && !old->release) {
        cancel(residue, old, release);
    } else {
        if (old)
            displace(residue, old, false);
        g_hash_table_insert(residue->blocks, GSIZE_TO_POINTER(address), release);
    }
}

static void undo_release(struct residue *residue, struct relic *undoing, struct relic *old)
{
    if (!old || !old->release)
        return;
    remove_one(residue, g_steal_pointer(&old->release));
    old->silent = false;
    remove_one(residue, undoing);
}

static void add_heap_event(struct residue *residue, struct relic *relic, const struct event *event)
{
    uint64_t address = event_subject(event);
    struct relic *old = g_hash_table_lookup(residue->blocks, GSIZE_TO_POINTER(address));
    if (event->type == EVENT_RELEASE)
        add_release(residue, relic, old, address);
    else if (event->allocation.allocator == ALLOCATOR_UNDONE)
        undo_release(residue, relic, old);
    else
        add_block(residue, relic, old, address);
}

void residue_add(struct residue *residue, uint32_t thread, const struct event *event, struct slot_stack stack)
{
    struct relic *relic = append(residue, thread, event);
    bool allocates = event->type == EVENT_ALLOCATE;
    if (allocates)
        relic->stack = stack_store(residue->last_stack, stack);
    if (event->type == EVENT_WATCH || event->type == EVENT_CALL) {
        residue->namings++;
        replace_its_like(residue, relic);
        forget_old_calls(residue);
    } else if (allocates || event->type == EVENT_RELEASE) {
        if (allocates ? event->allocation.allocator == ALLOCATOR_MMAP ||
                            event->allocation.allocator == ALLOCATOR_STACK
                      : event->release.size != 0)
            replace_its_like(residue, relic);
        else
            add_heap_event(residue, relic, event);
    } else if (event->type == EVENT_SPAWN && !(event->spawn.flags & SPAWN_THREAD)) {
        residue_seal(residue);
    }
}

void residue_seal(struct residue *residue)
{
    if (residue->last == residue->last_sealed)
        return;
    GHashTableIter all;
    g_hash_table_iter_init(&all, residue->blocks);
    for (void *block; g_hash_table_iter_next(&all, NULL, &block);) {
        if (((struct relic *)block)->silent)
            remove_with_release(residue, block);
    }
    g_hash_table_remove_all(residue->blocks);
    g_hash_table_remove_all(residue->latest);
    residue->call_count = 0;
    residue->last_sealed = residue->last;
}

void residue_list(const struct residue *residue, uint64_t since_ticks, GPtrArray *relics)
{
    for (struct relic *relic = residue->first; relic; relic = relic->next) {
        if (!relic->silent || (relic->release ? relic->release : relic)->ticks > since_ticks)
            g_ptr_array_add(relics, relic);
    }
}

void residue_list_sealed(const struct residue *residue, GPtrArray *relics)
{
    const struct relic *end = residue->last_sealed ? residue->last_sealed->next : residue->first;
    for (struct relic *relic = residue->first; relic != end; relic = relic->next)
        g_ptr_array_add(relics, relic);
}

static int compare_threads(const void *a, const void *b)
{
    uint32_t left = (*(const struct relic *const *)a)->thread,
             right = (*(const struct relic *const *)b)->thread;
    return (left > right) - (left < right);
}

void relics_sort_by_thread(GPtrArray *relics)
{
    g_ptr_array_sort(relics, compare_threads);
}

uint32_t relic_thread(const struct relic *relic)
{
    return relic->thread;
}

uint64_t relic_ticks(const struct relic *relic)
{
    return relic->ticks;
}

uint64_t relic_instr(const struct relic *relic)
{
    return relic->instr;
}

static void log_stack(const struct stack_node *top, struct buffer *log)
{
    size_t depth = 0;
    for (const struct stack_node *node = top; node; node = node->caller)
        depth++;
    g_autofree struct return_slot *frames = g_new(struct return_slot, depth + 1);
    struct return_slot *frame = frames + depth;
    for (const struct stack_node *node = top; node; node = node->caller)
        *--frame = node->frame;
    log_put_stack(log, (struct slot_stack){frames, depth});
}

void relic_log(const struct relic *relic, struct buffer *log)
{
    if (log->size == 0)
        log_put_state(log, relic->ticks, NULL);
    if (relic->type == EVENT_ALLOCATE)
        log_stack(relic->stack, log);
    struct event event = {.type = relic->type, .ticks = relic->ticks};
    event_set_fields(&event, relic->fields, relic->value_count);
    if (event.type == EVENT_CALL)
        event.call.is_restated = true;
    log_put_event(log, &event);
}

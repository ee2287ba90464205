#include "stacks/frame_table.h"

#include <glib.h>

#include "base/map64.h"

enum { FRAMES_A_SLAB = 1024, FOLDING_REACH = 64, RECENT_BITS = 12, FRAMES_BEFORE_EARLY_FOLDING = 1 << 16 };

struct frame_table {
    struct map64 ids; /* By a hash of the frame; after a collision, by the next number. */
    GPtrArray *slabs;
    uint32_t count, count_before_folding;
    struct recent {
        const struct call_frame *caller, *frame;
        struct code_address call;
    } recent[1 << RECENT_BITS]; /* Unlike the rest, these stay in the processor's cache. */
};

struct frame_table *frame_table_new(void)
{
    struct frame_table *table = g_new0(struct frame_table, 1);
    table->slabs = g_ptr_array_new_with_free_func(g_free);
    table->count_before_folding = FRAMES_BEFORE_FOLDING;
    return table;
}

void frame_table_fold_early(struct frame_table *table)
{
    table->count_before_folding = FRAMES_BEFORE_EARLY_FOLDING;
}

void frame_table_free(struct frame_table *table)
{
    map64_clear(&table->ids);
    g_ptr_array_unref(table->slabs);
    g_free(table);
}

static struct call_frame *frame_of(const struct frame_table *table, uint64_t id)
{
    return (struct call_frame *)table->slabs->pdata[(id - 1) / FRAMES_A_SLAB] + (id - 1) % FRAMES_A_SLAB;
}

static bool is_same_call(const struct call_frame *frame, const struct call_frame *other)
{
    return frame->call.address == other->call.address && frame->call.module == other->call.module &&
           frame->callee.address == other->callee.address && frame->callee.module == other->callee.module;
}

static const struct call_frame *find_call(const struct call_frame *frame, const struct call_frame *call)
{
    for (int i = 0; frame && i < FOLDING_REACH; i++, frame = frame->caller) {
        if (is_same_call(frame, call))
            return frame;
    }
    return NULL;
}

static const struct call_frame *fold(const struct call_frame *caller, const struct call_frame *call)
{
    const struct call_frame *earlier = find_call(caller, call);
    for (; earlier && caller && caller != earlier; caller = caller->caller) {
        if (!find_call(earlier, caller))
            return NULL;
    }
    return earlier;
}

static const struct call_frame *find_or_add(struct frame_table *table, const struct call_frame *caller,
                                            struct code_address call, struct code_address callee)
{
    struct call_frame wanted = {caller, call, callee, table->count + 1, caller ? caller->depth + 1 : 1};
    uint64_t key = call.address ^ callee.address << 24 ^
                   ((uint64_t)call.module << 32 | (caller ? caller->id : 0)) * UINT64_C(0xd6e8feb86659fd93);
    for (uint64_t id; (id = map64_get(&table->ids, key)); key++) {
        const struct call_frame *frame = frame_of(table, id);
        if (frame->caller == caller && is_same_call(frame, &wanted))
            return frame;
    }
    const struct call_frame *folded =
        table->count >= table->count_before_folding ? fold(caller, &wanted) : NULL;
    if (folded)
        return folded;
    if (table->count % FRAMES_A_SLAB == 0)
        g_ptr_array_add(table->slabs, g_new(struct call_frame, FRAMES_A_SLAB));
    *map64_at(&table->ids, key) = ++table->count;
    struct call_frame *frame = frame_of(table, table->count);
    *frame = wanted;
    return frame;
}

const struct call_frame *frame_table_get(struct frame_table *table, const struct call_frame *caller,
                                         struct code_address call)
{
    uint64_t hash = (call.address ^ GPOINTER_TO_SIZE(caller) << 16) * UINT64_C(0x9e3779b97f4a7c15);
    struct recent *recent = &table->recent[hash >> (64 - RECENT_BITS)];
    if (recent->caller != caller || recent->call.address != call.address ||
        recent->call.module != call.module || !recent->frame)
        *recent = (struct recent){caller, find_or_add(table, caller, call, (struct code_address){0}), call};
    return recent->frame;
}

const struct call_frame *frame_table_get_with_callee(struct frame_table *table,
                                                     const struct call_frame *caller,
                                                     struct code_address call, struct code_address callee)
{
    return callee.address ? find_or_add(table, caller, call, callee) : frame_table_get(table, caller, call);
}

/* run_counts.c: a run costs one increment in a hash table. How often each instruction ran
 * follows afterwards, by summing from the end of each shape. */
#include "analysis/coverage/run_counts.h"

#include "base/radix_sort.h"
#include "scan/scan.h"

/* A run as one key, from the top: its shape, `first`, `count` and `taken`. */
enum { SHAPE_SHIFT = 17, FIRST_SHIFT = 9, COUNT_SHIFT = 1 };

enum {
    SPARSE_CAPACITY = 1 << 17
}; /* In a full table, each collision of a hot run is a mispredicted branch. */

/* For one instruction of a block. */
struct run_edges {
    uint64_t ends[2]; /* Runs that ended here; indexed by whether they transferred control. */
    uint64_t starts;
};

/* What is needed of a shape after the scan. */
struct outline {
    struct code_address start;
    uint32_t instruction_count;
    struct instruction instructions[];
};

struct run_counts {
    struct map64 runs;
    GPtrArray *outlines; /* By shape; NULL unless it has run. */
    GArray *accessors;   /* By module, a struct map64 from an instruction's address to its count. */
    struct map64 images;
    struct map64 last_accessor; /* By thread: the number of an instruction, plus 1. */
};

static uint64_t key_of(const struct run *run)
{
    return (uint64_t)run->block->shape << SHAPE_SHIFT | (uint64_t)run->first << FIRST_SHIFT |
           (uint64_t)run->count << COUNT_SHIFT | run->taken;
}

static void keep_outline(GPtrArray *outlines, const struct block *block)
{
    if (block->shape >= outlines->len)
        g_ptr_array_set_size(outlines, (int)block->shape + 1);
    if (outlines->pdata[block->shape])
        return;
    size_t size_bytes = block->instruction_count * sizeof *block->instructions;
    struct outline *outline = outlines->pdata[block->shape] = g_malloc(sizeof *outline + size_bytes);
    *outline = (struct outline){block_code_address(block, block->pc), block->instruction_count};
    memcpy(outline->instructions, block->instructions, size_bytes);
}

/* The keys come first, in a loop of their own, so that the host loads many blocks and entries at once. */
static void count_runs(struct run_counts *counts, const struct batch *batch)
{
    enum { AHEAD = 16 };
    uint64_t keys[BATCH_MAX_RUNS];
    size_t count = batch->flow.run_count;
    for (size_t i = 0; i < count; i++)
        keys[i] = key_of(&batch->flow.runs[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + AHEAD < count)
            __builtin_prefetch(map64_home(&counts->runs, keys[i + AHEAD]));
        if (G_UNLIKELY((*map64_at(&counts->runs, keys[i]))++ == 0))
            keep_outline(counts->outlines, batch->flow.runs[i].block);
    }
}

static void count_accessors(struct run_counts *counts, struct scan *scan, const struct batch *batch)
{
    for (size_t i = 0; i < batch->accesses.count; i++) {
        if (!access_is_kept(&batch->accesses, i))
            continue;
        *map64_at(&counts->images, batch->image) = true;
        uint64_t *last = map64_at(&counts->last_accessor, batch->thread);
        if (*last == batch->accesses.instr[i] + 1)
            continue;
        *last = batch->accesses.instr[i] + 1;
        struct code_address at = scan_code_address(scan, batch->image, batch->accesses.pc[i]);
        if (at.module == NO_MODULE)
            continue;
        if (at.module >= counts->accessors->len)
            g_array_set_size(counts->accessors, at.module + 1);
        ++*map64_at(&g_array_index(counts->accessors, struct map64, at.module), at.address);
    }
}

struct run_counts *run_counts_read(struct selection *selection, bool by_accesses)
{
    struct run_counts *counts = g_new0(struct run_counts, 1);
    while (counts->runs.capacity < SPARSE_CAPACITY)
        map64_grow(&counts->runs);
    counts->outlines = g_ptr_array_new_with_free_func(g_free);
    counts->accessors = g_array_new(false, true, sizeof(struct map64));
    g_array_set_clear_func(counts->accessors, (GDestroyNotify)map64_clear);

    struct scan *scan = scan_new(
        selection, (struct scan_request){.flow = true, .accesses = by_accesses, .only_in_function = true});
    for (const struct batch *batch; (batch = scan_next(scan));) {
        if (batch->type == BATCH_EVENT || batch->warmup)
            continue;
        if (by_accesses) {
            count_accessors(counts, scan, batch);
        } else if (batch->flow.kept && batch->flow.run_count > 0) {
            *map64_at(&counts->images, batch->image) = true;
            count_runs(counts, batch);
        }
    }
    scan_free(scan);
    return counts;
}

void run_counts_free(struct run_counts *counts)
{
    map64_clear(&counts->runs);
    g_ptr_array_unref(counts->outlines);
    g_array_unref(counts->accessors);
    map64_clear(&counts->images);
    map64_clear(&counts->last_accessor);
    g_free(counts);
}

bool run_counts_has_image(const struct run_counts *counts, uint32_t image)
{
    return map64_get(&counts->images, image);
}

static void hand_over_shape(const struct outline *outline, const struct run_edges *edges,
                            struct binary *binary)
{
    uint64_t going_on = 0; /* Runs that went from instruction i to the next. */
    for (size_t i = outline->instruction_count; i-- > 0;) {
        const struct instruction *instruction = &outline->instructions[i];
        bool is_followed =
            going_on && instruction[1].pc_offset != instruction->pc_offset + instruction->length;
        struct execution execution = {
            .address = outline->start.address + (uint64_t)(int64_t)instruction->pc_offset,
            .count = going_on + edges[i].ends[false] + edges[i].ends[true],
            .taken = edges[i].ends[true] + (is_followed ? going_on : 0),
        };
        if (execution.count)
            binary_count(binary, execution);
        going_on = execution.count - edges[i].starts;
    }
}

static void hand_over_runs(const struct run_counts *counts, struct binary *const *binaries)
{
    const struct map64 *runs = &counts->runs;
    g_autofree struct map64_entry *all = g_new(struct map64_entry, runs->count);
    size_t count = 0;
    for (size_t i = 0; i < runs->capacity; i++)
        if (runs->entries[i].value)
            all[count++] = runs->entries[i];
    radix_sort(all, count, sizeof *all);
    for (size_t next = 0; next < count;) {
        uint64_t shape = all[next].key >> SHAPE_SHIFT;
        const struct outline *outline = counts->outlines->pdata[shape];
        struct run_edges edges[BLOCK_MAX_INSTRUCTIONS];
        memset(edges, 0, outline->instruction_count * sizeof *edges);
        for (; next < count && all[next].key >> SHAPE_SHIFT == shape; next++) {
            uint64_t key = all[next].key;
            struct run_edges *first = &edges[(uint8_t)(key >> FIRST_SHIFT)];
            first->starts += all[next].value;
            first[(uint8_t)(key >> COUNT_SHIFT) - 1].ends[key & 1] += all[next].value;
        }
        if (outline->start.module != NO_MODULE && binaries[outline->start.module])
            hand_over_shape(outline, edges, binaries[outline->start.module]);
    }
}

void run_counts_hand_over(const struct run_counts *counts, struct binary *const *binaries)
{
    hand_over_runs(counts, binaries);
    for (guint module = 0; module < counts->accessors->len; module++) {
        const struct map64 *map = &g_array_index(counts->accessors, struct map64, module);
        for (size_t i = 0; binaries[module] && i < map->capacity; i++)
            if (map->entries[i].value)
                binary_count(binaries[module],
                             (struct execution){map->entries[i].key, map->entries[i].value, 0});
    }
}

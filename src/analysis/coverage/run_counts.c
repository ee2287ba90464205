/* run_counts.c: a run costs one increment, at the instruction where it ends. How often each instruction ran
 * follows afterwards, by summing from the end of its block. */
#include "analysis/coverage/run_counts.h"

#include "select/scan.h"

/* One for each instruction of each block that ran. */
struct run_edges {
    uint64_t ends[2]; /* Runs that ended here; indexed by whether they transferred control. */
    uint64_t starts;  /* Runs that started here, unless it is the block's first. */
};

struct run_counts {
    GArray *edges;      /* Of struct run_edges. The first is not used. */
    GArray *first_edge; /* Of uint32_t, by block id; 0 for a block that has not run. */
    GPtrArray *blocks;  /* Those that ran. */
    GArray *accessors;  /* By module, a struct map64 from an instruction's address to its count. */
    struct map64 images, last_accessor; /* The latter by thread: the number of an instruction, plus 1. */
};

static uint32_t add_block(struct run_counts *counts, const struct block *block)
{
    if (block->id >= counts->first_edge->len)
        g_array_set_size(counts->first_edge, block->id + 1);
    uint32_t first = counts->edges->len;
    g_array_index(counts->first_edge, uint32_t, block->id) = first;
    g_array_set_size(counts->edges, first + block->instruction_count);
    g_ptr_array_add(counts->blocks, (void *)block);
    return first;
}

static void count_runs(struct run_counts *counts, const struct piece *piece)
{
    const GArray *first_edge = counts->first_edge;
    const GArray *all = counts->edges;
    for (const struct run *run = piece->runs, *end = run + piece->run_count; run < end; run++) {
        uint32_t id = run->block->id;
        uint32_t first = id < first_edge->len ? g_array_index(first_edge, uint32_t, id) : 0;
        if (G_UNLIKELY(first == 0))
            first = add_block(counts, run->block);
        struct run_edges *edges = &g_array_index(all, struct run_edges, first + run->first);
        edges[run->count - 1].ends[run->taken]++;
        if (G_UNLIKELY(run->first))
            edges->starts++;
    }
}

static void count_accessors(struct run_counts *counts, struct scan *scan, const struct piece *piece)
{
    for (size_t i = 0; i < piece->access_count; i++) {
        if (piece->kept && !piece->kept[i])
            continue;
        *map64_at(&counts->images, piece->image) = true;
        uint64_t *last = map64_at(&counts->last_accessor, piece->thread);
        if (*last == piece->access_instr[i] + 1)
            continue;
        *last = piece->access_instr[i] + 1;
        struct code_address at = scan_code_address(scan, piece->image, piece->pc[i]);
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
    counts->edges = g_array_set_size(g_array_new(false, true, sizeof(struct run_edges)), 1);
    counts->first_edge = g_array_new(false, true, sizeof(uint32_t));
    counts->blocks = g_ptr_array_new();
    counts->accessors = g_array_new(false, true, sizeof(struct map64));
    g_array_set_clear_func(counts->accessors, (GDestroyNotify)map64_clear);

    struct scan *scan =
        scan_new(selection, SCAN_FLOW | SCAN_ALL_KEPT_ONLY | (by_accesses ? SCAN_ACCESSES : 0));
    for (const struct piece *piece; (piece = scan_next(scan));) {
        if (piece->event || piece->warmup)
            continue;
        if (by_accesses) {
            count_accessors(counts, scan, piece);
        } else if (piece->fetch_kept && piece->run_count > 0) {
            *map64_at(&counts->images, piece->image) = true;
            count_runs(counts, piece);
        }
    }
    scan_free(scan);
    return counts;
}

void run_counts_free(struct run_counts *counts)
{
    g_array_unref(counts->edges);
    g_array_unref(counts->first_edge);
    g_ptr_array_unref(counts->blocks);
    g_array_unref(counts->accessors);
    map64_clear(&counts->images);
    map64_clear(&counts->last_accessor);
    g_free(counts);
}

bool run_counts_has_image(const struct run_counts *counts, uint32_t image)
{
    return map64_get(&counts->images, image);
}

static void hand_over_block(const struct block *block, const struct run_edges *edges, struct binary *binary)
{
    uint64_t going_on = 0; /* Runs that went from instruction i to the next. */
    for (size_t i = block->instruction_count; i-- > 0;) {
        const struct instruction *instruction = &block->instructions[i];
        bool is_followed =
            going_on && instruction[1].pc_offset != instruction->pc_offset + instruction->length;
        struct execution execution = {
            .address = block->pc - block->bias + (uint64_t)(int64_t)instruction->pc_offset,
            .count = going_on + edges[i].ends[false] + edges[i].ends[true],
            .taken = edges[i].ends[true] + (is_followed ? going_on : 0),
        };
        if (execution.count)
            binary_count(binary, execution);
        going_on = execution.count - edges[i].starts;
    }
}

void run_counts_hand_over(const struct run_counts *counts, struct binary *const *binaries)
{
    for (guint i = 0; i < counts->blocks->len; i++) {
        const struct block *block = counts->blocks->pdata[i];
        uint32_t first = g_array_index(counts->first_edge, uint32_t, block->id);
        if (block->module != NO_MODULE && binaries[block->module])
            hand_over_block(block, &g_array_index(counts->edges, struct run_edges, first),
                            binaries[block->module]);
    }
    for (guint module = 0; module < counts->accessors->len; module++) {
        const struct map64 *map = &g_array_index(counts->accessors, struct map64, module);
        for (size_t i = 0; binaries[module] && i < map->capacity; i++)
            if (map->entries[i].value)
                binary_count(binaries[module],
                             (struct execution){map->entries[i].key, map->entries[i].value, 0});
    }
}

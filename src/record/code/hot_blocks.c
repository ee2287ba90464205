/* hot_blocks.c: translates hot code a second time, so that it logs fewer records and fewer values.
 *
 * The encoder counts exits anyway, so the profile costs the program nothing. When an exit turns hot, its
 * target gets a block that follows the likeliest path through the short blocks, and that assumes the
 * registers known at that exit; the exit's link is aimed there. The new block's own exits turn hot in their
 * turn, so a loop settles on versions in which its pointers stay known. Plain mode keeps to the short blocks,
 * to be tested against. */
#include "record/code/code_cache_private.h"

#include <string.h>

enum {
    HOT_RUNS = 2048,        /* About where a translation has paid for itself. */
    LEAST_PROFILE_RUNS = 8, /* Fewer say nothing about a branch. */
    MAX_VERSIONS = 6,       /* Of one pc. */
    MAX_CALL_DEPTH = 8,
    ENOUGH_VOTES = 1024,
};

#define LEAST_LIKELIHOOD 0.1

struct path {
    uint64_t start_pc;
    unsigned length, exit_count, depth;
    bool is_loop;
    bool jumped_back;  /* To the next instruction, rather than calling or returning there. */
    double likelihood; /* Of getting this far. */
    int64_t offsets[SUPERBLOCK_MAX_INSTRUCTIONS];
    struct {
        const uint8_t *bytes;
        uint8_t length;
    } code[SUPERBLOCK_MAX_INSTRUCTIONS];
    uint64_t return_pcs[MAX_CALL_DEPTH];
    unsigned next_read;
};

void hot_queue_exit(struct code_cache *cache, uint32_t header)
{
    g_async_queue_push(cache->hot_exits, GUINT_TO_POINTER(header));
    cache->hot_exit_count++;
}

static void count_exit(void *cache_pointer, const struct block *block, unsigned number, uint32_t runs)
{
    struct code_cache *cache = cache_pointer;
    const struct cached_block *cached = (const struct cached_block *)block;
    struct cached_exit *exit = &cached->exits[number];
    uint32_t before = atomic_load_explicit(&exit->runs, memory_order_relaxed);
    uint32_t after = MIN(before + runs, INT32_MAX);
    atomic_store_explicit(&exit->runs, after, memory_order_relaxed);
    if (after / HOT_RUNS == before / HOT_RUNS || exit->settled || !cached->region || cached->mode != 0 ||
        cache->recorder->options->address_mode == ADDRESSES_PLAIN)
        return;
    hot_queue_exit(cache, log_block_header(cached->log_id, number, 0));
}

static void sample_successor(void *cache, const struct block *block, unsigned exit, const struct block *next)
{
    (void)cache;
    struct cached_block *cached = (struct cached_block *)block;
    if (cached->is_hot || exit + 1 != block->exit_count || cached->votes >= ENOUGH_VOTES)
        return;
    cached->votes++;
    if (cached->lead == 0)
        cached->favourite_pc = next->pc;
    cached->lead += cached->favourite_pc == next->pc ? 1 : -1;
}

const struct profile_listener code_cache_profiler = {count_exit, sample_successor};

/* A lead of half the votes takes three quarters of them. */
static bool has_favourite(const struct cached_block *block, const struct region *region)
{
    return block->votes >= LEAST_PROFILE_RUNS && 2 * block->lead > block->votes &&
           block->favourite_pc >= region->start && block->favourite_pc < region->end;
}

/* The exit at which the block is first more likely to be left than not; or -1 if it has hardly run. */
static int likeliest_exit(const struct cached_block *block, double *likelihood)
{
    uint32_t runs[BLOCK_MAX_EXITS];
    uint64_t total = 0;
    int last = block->block.exit_count - 1;
    for (int i = 0; i <= last; i++)
        total += runs[i] = block->exits[i].runs;
    if (total < LEAST_PROFILE_RUNS)
        return -1;
    int exit = 0;
    for (uint64_t left = total; exit < last && 2 * (uint64_t)runs[exit] <= left; exit++)
        left -= runs[exit];
    *likelihood *= runs[exit] / (double)total;
    return exit;
}

/* A short loop is unrolled while another round fits. Any other loop gets a block of its own. */
static bool should_end_at(const struct path *path, int64_t offset)
{
    unsigned visits = 0;
    for (unsigned i = 0; i < path->length; i++)
        visits += path->offsets[i] == offset;
    if (offset != 0 || visits == 0)
        return visits > 0 && path->jumped_back;
    return path->length + path->length / visits > SUPERBLOCK_MAX_INSTRUCTIONS / 2 ||
           path->exit_count + path->exit_count / visits >= BLOCK_MAX_EXITS - 1;
}

static bool extend(struct path *path, const struct block *block, const struct instruction *instruction)
{
    uint64_t guest_pc = block->pc + (uint64_t)instruction->pc_offset;
    int64_t offset = (int64_t)(guest_pc - path->start_pc);
    path->is_loop |= offset == 0 && path->length > 0;
    if (path->length == SUPERBLOCK_MAX_INSTRUCTIONS || should_end_at(path, offset))
        return false;
    path->code[path->length].bytes = block->code + instruction->code_offset;
    path->code[path->length].length = instruction->length;
    path->offsets[path->length++] = offset;
    path->jumped_back = false;
    enum transfer transfer = instruction->transfer;
    path->exit_count += transfer != TRANSFER_NONE && transfer != TRANSFER_JUMP && transfer != TRANSFER_CALL;
    if (transfer != TRANSFER_CALL && transfer != TRANSFER_INDIRECT_CALL)
        return true;
    if (path->depth == MAX_CALL_DEPTH)
        return false;
    path->return_pcs[path->depth++] = guest_pc + instruction->length;
    return true;
}

/* Adds the likely part of the short block at *guest_pc, and moves that on. False at the path's end. */
static bool follow_block(struct path *path, const struct code_cache *cache, struct region *region,
                         uint64_t *guest_pc)
{
    uint32_t log_id = region_target(region, *guest_pc, 0)->block;
    const struct cached_block *cached = log_id ? blocks_at(cache, log_id) : NULL;
    int exit = cached ? likeliest_exit(cached, &path->likelihood) : -1;
    if (exit < 0)
        return false;
    const struct block *block = &cached->block;
    unsigned count = block->exits[exit].instruction_count;
    for (unsigned i = 0; i < count; i++)
        if (!extend(path, block, &block->instructions[i]))
            return false;
    const struct instruction *last = &block->instructions[count - 1];
    path->jumped_back = (last->transfer == TRANSFER_BRANCH || last->transfer == TRANSFER_JUMP) &&
                        cached->exits[exit].target_offset <= last->pc_offset;
    if (cached->exits[exit].patch_offset)
        *guest_pc += (uint64_t)cached->exits[exit].target_offset;
    else if (last->transfer == TRANSFER_RETURN && path->depth > 0)
        *guest_pc = path->return_pcs[--path->depth];
    else if (exit + 1 == block->exit_count && has_favourite(cached, region))
        *guest_pc = cached->favourite_pc;
    else
        return false;
    return path->likelihood >= LEAST_LIKELIHOOD && path->exit_count < BLOCK_MAX_EXITS - 1;
}

/* The translator reads the path's instructions in order. */
static size_t read_path(void *context, uint64_t guest_pc, uint8_t *bytes)
{
    struct path *path = context;
    unsigned index = path->next_read++;
    g_assert(index < path->length && guest_pc == path->start_pc + (uint64_t)path->offsets[index]);
    memcpy(bytes, path->code[index].bytes, path->code[index].length);
    return path->code[index].length;
}

/* NULL if the code there has not run enough. */
static struct cached_block *add_version(struct code_cache *cache, struct region *region, uint64_t start_pc,
                                        unsigned features, uint16_t assumed)
{
    struct path path = {.start_pc = start_pc, .likelihood = 1};
    for (uint64_t guest_pc = start_pc; follow_block(&path, cache, region, &guest_pc);)
        continue;
    struct setting setting = {cache, region, 0};
    struct translate_request request = blocks_request(&setting, start_pc, features | FEATURE_CHECK);
    request.path = path.offsets;
    request.path_length = path.length;
    request.is_loop = path.is_loop;
    request.assumed = assumed;
    request.read = read_path;
    request.context = &path;
    const struct translation *translation = NULL;
    if (path.length == 0 || translate(cache->translator, &request, &translation) != TRANSLATE_OK)
        return NULL;
    struct cached_block *version = blocks_install(&setting, translation, start_pc, false);
    g_assert(version);
    struct target *target = region_target(region, start_pc, 0);
    version->is_hot = true;
    version->assumed = assumed;
    version->next_version = target->versions;
    target->versions = version->log_id;
    blocks_link(cache, version);
    return version;
}

static unsigned count_versions(const struct code_cache *cache, const struct target *target)
{
    unsigned count = 0;
    for (uint32_t log_id = target->versions; log_id; log_id = blocks_at(cache, log_id)->next_version)
        count++;
    return count;
}

static void improve_entry(struct code_cache *cache, struct cached_block *block)
{
    if (!add_version(cache, block->region, block->block.pc, FEATURE_ENTRY, 0))
        return;
    arena_retire_entry(block->arena, block->entry_offset);
    block->features &= ~FEATURE_ENTRY;
}

static void improve_link(struct code_cache *cache, const struct cached_block *block, struct cached_exit *exit)
{
    uint64_t target_pc = block->block.pc + (uint64_t)exit->target_offset;
    const struct target *target = region_target(block->region, target_pc, 0);
    const struct cached_block *best = blocks_best(cache, target, FEATURE_CHECK, exit->known);
    bool has_room = count_versions(cache, target) < MAX_VERSIONS;
    if (!best || !best->is_hot || (best->assumed != exit->known && has_room))
        best = add_version(cache, block->region, target_pc, 0, has_room ? exit->known : 0);
    if (!best)
        return;
    arena_link(block->arena, exit->patch_offset, best->body_offset);
    exit->settled = true;
}

bool code_cache_can_improve(const struct code_cache *cache)
{
    return cache->hot_exit_count > 0;
}

bool code_cache_improve(struct code_cache *cache)
{
    if (!code_cache_can_improve(cache))
        return false;
    cache->hot_exit_count--;
    uint32_t header = GPOINTER_TO_UINT(g_async_queue_pop(cache->hot_exits));
    struct cached_block *block = blocks_at(cache, header >> 8);
    struct cached_exit *exit = &block->exits[header >> 4 & 15];
    bool usable =
        block->region->references > 0 && !block->arena->retired && cache->next_log_id < LOG_BLOCK_LIMIT;
    if (usable && block->region->legacy.is_dormant)
        buffer_put(&block->region->legacy.deferred, &header, sizeof header);
    else if (usable && !block->is_hot && (block->features & FEATURE_ENTRY))
        improve_entry(cache, block);
    else if (usable && exit->patch_offset && !exit->settled)
        improve_link(cache, block, exit);
    else
        exit->settled = true;
    return true;
}

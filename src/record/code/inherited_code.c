/* inherited_code.c: hands a family's code, with its links, its hot blocks and its profile, to a later family.
 *
 * That family gets a copy of the arenas, in which every region is dormant. One wakes when the program first
 * runs the same part of the same file, and if every page that its blocks were made from is unchanged. Then
 * its code is relocated to where the file lies now. A region that a whole family leaves asleep is dead.
 *
 * Within a family, a library that is loaded again at the same address gets its former region back. */
#include "record/code/code_cache_private.h"

#include <string.h>

enum { MAX_INHERITED_ARENAS = 8, MAX_INHERITED_BLOCKS = LOG_BLOCK_LIMIT / 8 };

void legacy_note_block(struct code_cache *cache, const struct cached_block *block)
{
    struct region *region = block->region;
    if (region->legacy.log_ids.size == 0)
        g_hash_table_insert(cache->latest, (void *)region->module.segment, region_share(region));
    buffer_put(&region->legacy.log_ids, &block->log_id, sizeof block->log_id);
}

static size_t block_count(const struct region *region)
{
    return region->legacy.log_ids.size / sizeof(uint32_t);
}

static bool has_same_code(const struct region *old, struct space *space, const struct region *fresh)
{
    if (old->fetch_end - old->end != fresh->fetch_end - fresh->end)
        return false;
    uint8_t page[PAGE_BYTES];
    for (size_t i = 0; i < region_page_count(old); i++)
        if (old->pages[i] &&
            (space_read_live(space, fresh->start + i * PAGE_BYTES, page, PAGE_BYTES) != PAGE_BYTES ||
             memcmp(page, old->pages[i], PAGE_BYTES) != 0))
            return false;
    return true;
}

static void move_blocks(struct code_cache *cache, const struct region *region, uint64_t distance_bytes)
{
    const uint32_t *log_ids = (const uint32_t *)region->legacy.log_ids.bytes;
    g_autoptr(GMutexLocker) locker =
        g_mutex_locker_new(&cache->id_lock); /* An overwritten log may name them. */
    for (size_t i = 0; i < block_count(region); i++) {
        struct cached_block *cached = blocks_at(cache, log_ids[i]);
        cached->block.pc += distance_bytes;
        cached->block.bias += distance_bytes;
        atomic_store_explicit(&cached->favourite_pc, cached->favourite_pc + distance_bytes,
                              memory_order_relaxed);
        atomic_store_explicit(&cached->has_id, false, memory_order_relaxed);
    }
}

static bool move_region(struct code_cache *cache, struct region *region, const struct region *fresh)
{
    struct code_move move = {.guest_bytes = fresh->start - region->start,
                             .code_bytes = region->arena->address - region->legacy.arena_address};
    if (!arena_move(region->arena, &region->legacy.fixups, move))
        return false;
    if (move.guest_bytes)
        move_blocks(cache, region, move.guest_bytes);
    region->start = fresh->start;
    region->end = fresh->end;
    region->fetch_end = fresh->fetch_end;
    region->module = fresh->module;
    return true;
}

static void end_dormancy(struct code_cache *cache, struct legacy *legacy)
{
    legacy->is_dormant = false;
    for (size_t i = 0; i < legacy->deferred.size / sizeof(uint32_t); i++)
        hot_queue_exit(cache, ((const uint32_t *)legacy->deferred.bytes)[i]);
    legacy->deferred.size = 0;
}

/* With one reference, only the cache still has the former region. */
static struct region *take_back(struct code_cache *cache, struct space *space, struct region *fresh,
                                uint64_t guest_pc)
{
    struct region *old =
        fresh->module.segment ? g_hash_table_lookup(cache->latest, fresh->module.segment) : NULL;
    if (!old || old->references > 1 || old->was_sampled || old->arena->retired ||
        old->start != fresh->start || old->end != fresh->end || old->module.id != fresh->module.id ||
        old->module.bias != fresh->module.bias || !has_same_code(old, space, fresh))
        return fresh;
    old->module = fresh->module;
    space_replace_region(space, guest_pc, old);
    return old;
}

struct region *legacy_wake(struct code_cache *cache, struct space *space, struct region *fresh,
                           uint64_t guest_pc)
{
    void *segment = (void *)fresh->module.segment;
    struct region *old = g_hash_table_lookup(cache->dormant, segment);
    if (!old)
        return take_back(cache, space, fresh, guest_pc);
    bool wakes = !old->arena->retired && has_same_code(old, space, fresh) &&
                 place_arena(cache, space, old->arena, fresh) && move_region(cache, old, fresh);
    if (wakes) {
        end_dormancy(cache, &old->legacy);
        g_hash_table_insert(cache->latest, segment, region_share(old));
        space_replace_region(space, guest_pc, old);
    }
    g_hash_table_remove(cache->dormant, segment);
    return wakes ? old : fresh;
}

static void put_to_sleep(struct code_cache *cache, struct region *region)
{
    region->legacy.is_dormant = true;
    region->legacy.arena_address = region->arena->address;
    g_hash_table_insert(cache->dormant, (void *)region->module.segment, region_share(region));
}

/* Generated code may hold secrets. */
static bool can_be_inherited(const struct code_cache *cache)
{
    bool can = cache->next_log_id <= MAX_INHERITED_BLOCKS && cache->arenas->len <= MAX_INHERITED_ARENAS &&
               g_hash_table_size(cache->versions) == 0;
    for (unsigned i = 0; i < cache->arenas->len; i++)
        can &= !((const struct arena *)cache->arenas->pdata[i])->retired;
    return can;
}

/* Dead blocks are copied with the rest, so a cache that is half dead is not worth keeping. */
size_t legacy_prepare(struct code_cache *cache)
{
    enum { TABLE_BYTES_A_BYTE_OF_CODE = 3, FIXED_BYTES = 1 << 20 };
    if (!can_be_inherited(cache))
        return 0;
    size_t live_count = 0, size_bytes = FIXED_BYTES;
    g_hash_table_remove_all(cache->dormant);
    GHashTableIter all;
    void *value;
    for (g_hash_table_iter_init(&all, cache->latest); g_hash_table_iter_next(&all, NULL, &value);) {
        struct region *region = value;
        if (region->was_sampled)
            continue;
        put_to_sleep(cache, region);
        live_count += block_count(region);
        for (size_t i = 0; i < region_page_count(region); i++)
            size_bytes += region->pages[i] ? PAGE_BYTES : 0;
    }
    g_hash_table_remove_all(cache->latest);
    for (unsigned i = 0; i < cache->arenas->len; i++)
        size_bytes += (1 + TABLE_BYTES_A_BYTE_OF_CODE) * arena_used_bytes(cache->arenas->pdata[i]);
    return 2 * live_count > cache->next_log_id - LOG_FIRST_BLOCK ? size_bytes : 0;
}

bool legacy_inherit(struct code_cache *cache, const struct shared_file *file)
{
    for (unsigned i = 0; i < cache->arenas->len; i++) {
        uint8_t *memory = shared_file_map(file, arena_file_offset(i), ARENA_BYTES);
        if (!memory)
            return false;
        arena_inherit(cache->arenas->pdata[i], memory);
    }
    return true;
}

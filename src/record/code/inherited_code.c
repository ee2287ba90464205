#include "record/code/inherited_code.h"

#include <string.h>

enum { MAX_INHERITED_ARENAS = 8, MAX_INHERITED_BLOCKS = LOG_BLOCK_LIMIT / 8 };

struct inherited_code {
    struct block_table *table;
    struct arena_set *arenas;
    struct exit_profile *profile;
    /* By segment, its latest region in this family and in the one before. Both hold a reference. */
    GHashTable *latest, *dormant;
};

static GHashTable *region_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)region_release);
}

struct inherited_code *inherited_code_new(struct block_table *table, struct arena_set *arenas,
                                          struct exit_profile *profile)
{
    struct inherited_code *code = g_new(struct inherited_code, 1);
    *code = (struct inherited_code){table, arenas, profile, region_table_new(), region_table_new()};
    return code;
}

void inherited_code_free(struct inherited_code *code)
{
    g_hash_table_destroy(code->latest);
    g_hash_table_destroy(code->dormant);
    g_free(code);
}

void inherited_code_keep(struct inherited_code *code, struct region *region)
{
    if (region->module.segment)
        g_hash_table_insert(code->latest, (void *)region->module.segment, region_share(region));
}

static bool has_same_code(const struct region *old, struct code_space *space, const struct region *fresh)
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

static bool move_region(struct inherited_code *code, struct region *region, const struct region *fresh)
{
    struct code_move move = {.guest_bytes = fresh->start - region->start,
                             .code_bytes = region->arena->address - region->dormancy.arena_address};
    if (!arena_move(region->arena, &region->fixups, move))
        return false;
    if (move.guest_bytes)
        block_table_move(code->table, region, move.guest_bytes);
    region->start = fresh->start;
    region->end = fresh->end;
    region->fetch_end = fresh->fetch_end;
    region->module = fresh->module;
    return true;
}

static void end_dormancy(struct inherited_code *code, struct dormancy *dormancy)
{
    dormancy->is_dormant = false;
    for (size_t i = 0; i < dormancy->hot_exits.size / sizeof(uint32_t); i++)
        profile_queue_hot_exit(code->profile, ((const uint32_t *)dormancy->hot_exits.bytes)[i]);
    dormancy->hot_exits.size = 0;
}

/* With one reference, no address space uses the former region any more. */
static struct region *reuse_former(struct inherited_code *code, struct code_space *space,
                                   struct region *fresh, uint64_t guest_pc)
{
    struct region *old =
        fresh->module.segment ? g_hash_table_lookup(code->latest, fresh->module.segment) : NULL;
    if (!old || old->references > 1 || old->was_sampled || old->arena->retired ||
        old->start != fresh->start || old->end != fresh->end || old->module.id != fresh->module.id ||
        old->module.bias != fresh->module.bias || !has_same_code(old, space, fresh))
        return fresh;
    old->module = fresh->module;
    space_replace_region(space, guest_pc, old);
    return old;
}

struct region *inherited_code_wake(struct inherited_code *code, struct code_space *space,
                                   struct region *fresh, uint64_t guest_pc)
{
    void *segment = (void *)fresh->module.segment;
    struct region *old = g_hash_table_lookup(code->dormant, segment);
    if (!old)
        return reuse_former(code, space, fresh, guest_pc);
    bool wakes = !old->arena->retired && has_same_code(old, space, fresh) &&
                 arena_set_place(code->arenas, space, old->arena, fresh) && move_region(code, old, fresh);
    if (wakes) {
        end_dormancy(code, &old->dormancy);
        inherited_code_keep(code, old);
        space_replace_region(space, guest_pc, old);
    }
    g_hash_table_remove(code->dormant, segment);
    return wakes ? old : fresh;
}

static void put_to_sleep(struct inherited_code *code, struct region *region)
{
    region->dormancy.is_dormant = true;
    region->dormancy.arena_address = region->arena->address;
    g_hash_table_insert(code->dormant, (void *)region->module.segment, region_share(region));
}

/* Dead blocks are copied with the rest, so a cache that is half dead is not worth keeping. */
size_t inherited_code_put_to_sleep(struct inherited_code *code)
{
    enum { TABLE_BYTES_A_BYTE_OF_CODE = 3, FIXED_BYTES = 1 << 20 };
    struct arena_usage arenas = arena_set_usage(code->arenas);
    uint32_t next_id = block_table_next_id(code->table);
    if (next_id > MAX_INHERITED_BLOCKS || arenas.count > MAX_INHERITED_ARENAS || arenas.has_retired)
        return 0;
    size_t live_count = 0, size_bytes = FIXED_BYTES + (1 + TABLE_BYTES_A_BYTE_OF_CODE) * arenas.used_bytes;
    g_hash_table_remove_all(code->dormant);
    GHashTableIter all;
    void *value;
    for (g_hash_table_iter_init(&all, code->latest); g_hash_table_iter_next(&all, NULL, &value);) {
        struct region *region = value;
        if (region->was_sampled)
            continue;
        put_to_sleep(code, region);
        live_count += region_block_count(region);
        for (size_t i = 0; i < region_page_count(region); i++)
            size_bytes += region->pages[i] ? PAGE_BYTES : 0;
    }
    g_hash_table_remove_all(code->latest);
    return 2 * live_count > next_id - LOG_FIRST_BLOCK ? size_bytes : 0;
}

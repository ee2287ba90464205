#include "record/code/inherited_code.h"

#include "record/code/store/block_file.h"
#include "record/os/huge_pages.h"

#include <string.h>
#include <xxhash.h>

enum { MAX_INHERITED_ARENAS = 8, MAX_INHERITED_BLOCKS = LOG_BLOCK_LIMIT / 8, MAX_MISSED_FAMILIES = 4 };

struct inherited_code {
    struct block_table *table;
    struct arena_set *arenas;
    struct exit_profile *profile;
    /* Each segment's latest region in this family, and the dormant regions by identity. Both hold a
     * reference.
     */
    GHashTable *latest, *dormant;
    size_t wiped_count; /* Of dead blocks. */
};

static GHashTable *region_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)region_release);
}

struct inherited_code *inherited_code_new(struct block_table *table, struct arena_set *arenas,
                                          struct exit_profile *profile)
{
    struct inherited_code *code = g_new(struct inherited_code, 1);
    *code = (struct inherited_code){table, arenas, profile, region_table_new(), region_table_new(), 0};
    return code;
}

void inherited_code_free(struct inherited_code *code)
{
    g_hash_table_destroy(code->latest);
    g_hash_table_destroy(code->dormant);
    g_free(code);
}

/* Whether the bytes are the same is for has_same_code to say. */
static uint64_t identity_of(const struct region *region)
{
    const uint64_t range[] = {region->start - region->module.bias, region->end - region->start};
    return XXH3_64bits_withSeed(range, sizeof range, module_hooks_identity(region->module.hooks));
}

void inherited_code_keep(struct inherited_code *code, struct region *region)
{
    if (!region->module.segment)
        return;
    region->dormancy.identity = identity_of(region);
    g_hash_table_insert(code->latest, (void *)region->module.segment, region_share(region));
}

static bool has_same_code(const struct region *old, struct code_space *space, const struct region *fresh)
{
    if (old->end - old->start != fresh->end - fresh->start ||
        old->fetch_end - old->end != fresh->fetch_end - fresh->end)
        return false;
    enum { PAGES_AT_ONCE = 8 };
    uint8_t live[PAGES_AT_ONCE][PAGE_BYTES];
    for (size_t first = 0, total = region_page_count(old); first < total;) {
        size_t count = 0;
        while (count < MIN(PAGES_AT_ONCE, total - first) && old->pages[first + count])
            count++;
        if (count && space_read_live(space, fresh->start + first * PAGE_BYTES, (uint8_t *)live,
                                     count * PAGE_BYTES) != count * PAGE_BYTES)
            return false;
        for (size_t i = 0; i < count; i++)
            if (memcmp(live[i], old->pages[first + i], PAGE_BYTES) != 0)
                return false;
        first += MAX(count, 1);
    }
    return true;
}

/* Blocks from an earlier recording are not translated in this one. */
static void summarize_blocks(const struct inherited_code *code, const struct region *region)
{
    for (size_t i = 0; region->module.summarized && i < region_block_count(region); i++) {
        const struct block *block =
            &block_table_at(code->table, ((const uint32_t *)region->log_ids.bytes)[i])->block;
        summarizer_note_block(region->module.summarized, block, block->pc - block->bias);
    }
}

static bool move_region(struct inherited_code *code, struct region *region, const struct region *fresh)
{
    struct code_move move = {.guest_bytes = fresh->start - region->start,
                             .code_bytes = region->arena->address - region->dormancy.arena_address};
    if (!arena_move(region->arena, &region->fixups, move))
        return false;
    if (move.guest_bytes || region->module.id != fresh->module.id)
        block_table_move(code->table, region, move.guest_bytes, fresh->module.id);
    region->start = fresh->start;
    region->end = fresh->end;
    region->fetch_end = fresh->fetch_end;
    bool is_new = region->module.id != fresh->module.id;
    region->module = fresh->module;
    if (is_new)
        summarize_blocks(code, region);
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
    struct region *old = g_hash_table_lookup(code->latest, fresh->module.segment);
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
    if (!fresh->module.segment)
        return fresh;
    void *identity = GSIZE_TO_POINTER(identity_of(fresh));
    struct region *old = g_hash_table_lookup(code->dormant, identity);
    if (!old)
        return reuse_former(code, space, fresh, guest_pc);
    /* Within a recording, the counters of markers go by the module's id. */
    bool is_same_module = old->module.id == NO_MODULE || old->module.id == fresh->module.id;
    bool wakes = is_same_module && !old->arena->retired && has_same_code(old, space, fresh) &&
                 arena_set_place(code->arenas, space, old->arena, fresh) && move_region(code, old, fresh);
    if (wakes) {
        end_dormancy(code, &old->dormancy);
        inherited_code_keep(code, old);
        space_replace_region(space, guest_pc, old);
    }
    g_hash_table_remove(code->dormant, identity);
    return wakes ? old : fresh;
}

static gboolean has_slept_too_long(G_GNUC_UNUSED void *identity, void *region, G_GNUC_UNUSED void *context)
{
    return ++((struct region *)region)->dormancy.missed_families > MAX_MISSED_FAMILIES;
}

static void put_to_sleep(G_GNUC_UNUSED void *segment, void *region_pointer, void *dormant)
{
    struct region *region = region_pointer;
    if (region->was_sampled)
        return;
    region->dormancy.is_dormant = true;
    region->dormancy.missed_families = 0;
    region->dormancy.arena_address = region->arena->address;
    g_hash_table_insert(dormant, GSIZE_TO_POINTER(region->dormancy.identity), region_share(region));
}

static bool is_dead(const void *table, uint32_t log_id)
{
    return !region_is_dormant(block_table_at(table, log_id)->region);
}

size_t inherited_code_count_blocks(const struct inherited_code *code, uint32_t first_id)
{
    size_t count = 0;
    GHashTableIter all;
    void *value;
    for (g_hash_table_iter_init(&all, code->dormant); g_hash_table_iter_next(&all, NULL, &value);) {
        const struct region *region = value;
        const uint32_t *log_ids = (const uint32_t *)region->log_ids.bytes;
        for (size_t i = region_block_count(region); i-- > 0 && log_ids[i] >= first_id;)
            count++;
    }
    return count;
}

size_t inherited_code_size_bytes(const struct inherited_code *code)
{
    enum { TABLE_BYTES_A_BYTE_OF_CODE = 2 };
    size_t size_bytes = (1 + TABLE_BYTES_A_BYTE_OF_CODE) * arena_set_usage(code->arenas).used_bytes;
    GHashTableIter all;
    void *value;
    for (g_hash_table_iter_init(&all, code->dormant); g_hash_table_iter_next(&all, NULL, &value);) {
        const struct region *region = value;
        for (size_t i = 0; i < region_page_count(region); i++)
            size_bytes += region->pages[i] ? PAGE_BYTES : 0;
    }
    return size_bytes;
}

/* Dead blocks take room with the rest, so a cache that is half dead is not worth keeping. */
bool inherited_code_put_to_sleep(struct inherited_code *code)
{
    struct arena_usage arenas = arena_set_usage(code->arenas);
    uint32_t count = block_table_next_id(code->table) - LOG_FIRST_BLOCK;
    if (count > MAX_INHERITED_BLOCKS || arenas.count > MAX_INHERITED_ARENAS || arenas.has_retired)
        return false;
    g_hash_table_foreach_remove(code->dormant, has_slept_too_long, NULL);
    g_hash_table_foreach(code->latest, put_to_sleep, code->dormant);
    g_hash_table_remove_all(code->latest);
    size_t dead_count = count - inherited_code_count_blocks(code, 0);
    if (2 * dead_count >= count)
        return false;
    for (unsigned i = 0; i < arenas.count && dead_count > code->wiped_count; i++)
        arena_wipe(arena_set_at(code->arenas, i), is_dead, code->table);
    code->wiped_count = dead_count;
    return true;
}

static void save_table(void *code, struct cache_file *file)
{
    block_table_save(((const struct inherited_code *)code)->table, file);
}

static void save_arenas(void *code, struct cache_file *file)
{
    arena_set_save(((const struct inherited_code *)code)->arenas, file);
}

void inherited_code_save(void *code, struct cache_file *file)
{
    cache_file_put_pair(file, save_table, save_arenas, code);
}

/* The table is about two thirds of the file. */
static void load_table(void *code, struct cache_file *file)
{
    huge_pages_prepare_heap(file->size_bytes / 4 * 3);
    block_table_load(((struct inherited_code *)code)->table, file);
}

static void load_arenas(void *code, struct cache_file *file)
{
    arena_set_load(((struct inherited_code *)code)->arenas, file);
}

void inherited_code_load(void *code_pointer, struct cache_file *file)
{
    struct inherited_code *code = code_pointer;
    cache_file_get_pair(file, load_table, load_arenas, code);
    if (!file->failed)
        block_table_find_arenas(code->table, code->arenas);
    for (unsigned i = 0; i < code->table->regions->len; i++) {
        struct region *region = code->table->regions->pdata[i];
        g_hash_table_insert(code->dormant, GSIZE_TO_POINTER(region->dormancy.identity), region);
    }
}

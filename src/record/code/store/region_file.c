#include "record/code/store/region_file.h"

#include "guest/abi/protocol.h"

struct stored_region {
    uint64_t start, end, fetch_end;
    uint64_t identity, arena_address;
    uint32_t missed_families, target_count, target_capacity, unused;
};

static void save_pages(const struct region *region, struct cache_file *file)
{
    size_t count = region_page_count(region);
    g_autofree bool *was_read = g_new(bool, count);
    for (size_t i = 0; i < count; i++)
        was_read[i] = region->pages[i];
    cache_file_put(file, was_read, count);
    for (size_t i = 0; i < count; i++)
        cache_file_put(file, region->pages[i], was_read[i] ? PAGE_BYTES : 0);
}

static void load_pages(struct region *region, struct cache_file *file)
{
    size_t count = region_page_count(region);
    g_autofree bool *was_read = g_new(bool, count);
    cache_file_get(file, was_read, count);
    for (size_t i = 0; i < count && !file->failed; i++)
        if (was_read[i])
            cache_file_get(file, region->pages[i] = g_malloc(PAGE_BYTES), PAGE_BYTES);
}

void region_save(const struct region *region, struct cache_file *file)
{
    const struct target_table *table = &region->targets;
    struct stored_region stored = {.start = region->start,
                                   .end = region->end,
                                   .fetch_end = region->fetch_end,
                                   .identity = region->dormancy.identity,
                                   .arena_address = region->dormancy.arena_address,
                                   .missed_families = region->dormancy.missed_families,
                                   .target_count = table->count,
                                   .target_capacity = table->capacity};
    cache_file_put(file, &stored, sizeof stored);
    cache_file_put(file, table->targets, table->capacity * sizeof *table->targets);
    cache_file_put_buffer(file, &table->waiting_links);
    for (unsigned mode = 0; mode < MODES; mode++)
        cache_file_put_buffer(file, &region->offers[mode]);
    cache_file_put_buffer(file, &region->log_ids);
    cache_file_put_buffer(file, &region->fixups);
    save_pages(region, file);
}

struct region *region_load(struct cache_file *file)
{
    struct stored_region stored;
    if (!cache_file_get(file, &stored, sizeof stored))
        return NULL;
    struct region *region = region_new(stored.start, stored.end, stored.fetch_end, false,
                                       (struct placed_module){.id = NO_MODULE});
    region->dormancy = (struct dormancy){.is_dormant = true,
                                         .identity = stored.identity,
                                         .arena_address = stored.arena_address,
                                         .missed_families = stored.missed_families};
    struct target_table *table = &region->targets;
    *table = (struct target_table){.targets = g_new(struct target, stored.target_capacity),
                                   .count = stored.target_count,
                                   .capacity = stored.target_capacity};
    cache_file_get(file, table->targets, table->capacity * sizeof *table->targets);
    cache_file_get_buffer(file, &table->waiting_links);
    for (unsigned mode = 0; mode < MODES; mode++)
        cache_file_get_buffer(file, &region->offers[mode]);
    cache_file_get_buffer(file, &region->log_ids);
    cache_file_get_buffer(file, &region->fixups);
    load_pages(region, file);
    if (file->failed)
        g_clear_pointer(&region, region_release);
    return region;
}

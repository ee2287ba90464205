#include "record/code/space/region.h"

#include "guest/abi/protocol.h"

#include <string.h>

/* The `fetch_end` of a changeable region may move. */
size_t region_page_count(const struct region *region)
{
    uint64_t end = region->changeable ? region->end + 1 : region->fetch_end;
    return (end - region->start + PAGE_BYTES - 1) / PAGE_BYTES;
}

struct region *region_new(uint64_t start, uint64_t end, uint64_t fetch_end, bool changeable,
                          struct placed_module module)
{
    struct region *region = g_new(struct region, 1);
    *region = (struct region){.references = 1,
                              .start = start,
                              .end = end,
                              .fetch_end = fetch_end,
                              .changeable = changeable,
                              .module = module};
    region->pages = g_new0(uint8_t *, region_page_count(region));
    return region;
}

bool region_note_bytes(struct region *region, uint64_t address, const uint8_t *bytes, size_t size)
{
    bool is_news = false;
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = address + done - region->start;
        uint8_t **page = &region->pages[offset / PAGE_BYTES];
        part = MIN(size - done, PAGE_BYTES - offset % PAGE_BYTES);
        if (!*page)
            *page = g_malloc0(PAGE_BYTES);
        is_news |= memcmp(*page + offset % PAGE_BYTES, bytes + done, part) != 0;
        memcpy(*page + offset % PAGE_BYTES, bytes + done, part);
    }
    return is_news;
}

bool region_has_lost_bytes(const struct region *region)
{
    return region->fetch_end == region->end && region->pages[region_page_count(region) - 1];
}

bool region_has_bytes(const struct region *region, uint64_t address, const uint8_t *bytes, size_t size)
{
    if (address + size > region->fetch_end)
        return false;
    for (size_t done = 0, part; done < size; done += part) {
        uint64_t offset = address + done - region->start;
        const uint8_t *page = region->pages[offset / PAGE_BYTES];
        part = MIN(size - done, PAGE_BYTES - offset % PAGE_BYTES);
        if (!page || memcmp(page + offset % PAGE_BYTES, bytes + done, part) != 0)
            return false;
    }
    return true;
}

struct region *region_share(struct region *region)
{
    region->references++;
    return region;
}

void region_release(struct region *region)
{
    g_assert(region->references > 0);
    if (--region->references > 0)
        return;
    for (size_t i = 0; i < region_page_count(region); i++)
        g_free(region->pages[i]);
    g_free(region->pages);
    target_table_clear(&region->targets);
    for (unsigned mode = 0; mode < MODES; mode++)
        buffer_free(&region->offers[mode]);
    buffer_free(&region->fixups);
    buffer_free(&region->log_ids);
    buffer_free(&region->dormancy.hot_exits);
    if (!region->has_blocks)
        g_free(region);
}

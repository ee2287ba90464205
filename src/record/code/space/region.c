#include "record/code/space/region.h"

#include "guest/abi/protocol.h"

enum { FIRST_TARGET_CAPACITY = 1024 };

size_t region_page_count(const struct region *region)
{
    return region->changeable ? 0 : (region->fetch_end - region->start + PAGE_BYTES - 1) / PAGE_BYTES;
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
                              .module = module,
                              .waiting = g_array_new(false, true, sizeof(struct waiting_link))};
    g_array_set_size(region->waiting, 1);
    region->pages = g_new0(uint8_t *, region_page_count(region));
    return region;
}

struct region *region_share(struct region *region)
{
    region->references++;
    return region;
}

void region_release(struct region *region)
{
    if (--region->references > 0)
        return;
    for (size_t i = 0; i < region_page_count(region); i++)
        g_free(region->pages[i]);
    g_free(region->pages);
    g_free(region->targets);
    g_array_free(region->waiting, true);
    for (unsigned mode = 0; mode < MODES; mode++)
        buffer_free(&region->offers[mode]);
    buffer_free(&region->legacy.fixups);
    buffer_free(&region->legacy.log_ids);
    buffer_free(&region->legacy.deferred);
    if (!region->has_blocks)
        g_free(region);
}

/* Nearby pcs stay near in the table, since they are asked for together. */
static struct target *probe(const struct region *region, uint64_t key)
{
    uint64_t place = (key >> 8) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (place += (key & 0xff) >> 2;; place++) {
        struct target *target = &region->targets[place & (region->target_capacity - 1)];
        if (target->key == key || target->key == 0)
            return target;
    }
}

static void grow(struct region *region)
{
    g_autofree struct target *old = region->targets;
    uint32_t old_capacity = region->target_capacity;
    region->target_capacity = old_capacity ? 4 * old_capacity : FIRST_TARGET_CAPACITY;
    region->targets = g_new0(struct target, region->target_capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            *probe(region, old[i].key) = old[i];
}

struct target *region_target(struct region *region, uint64_t guest_pc, unsigned mode)
{
    if (2 * region->target_count >= region->target_capacity)
        grow(region);
    uint64_t key = target_key(guest_pc - region->start, mode);
    struct target *target = probe(region, key);
    region->target_count += target->key == 0;
    target->key = key;
    return target;
}

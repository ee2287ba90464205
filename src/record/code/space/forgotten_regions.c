#include "record/code/space/forgotten_regions.h"

enum { MAX_FORGOTTEN = 256 };

void forgotten_regions_clear(struct forgotten_regions *forgotten)
{
    while (forgotten->regions.length)
        region_release(g_queue_pop_head(&forgotten->regions));
}

void forgotten_regions_add(struct forgotten_regions *forgotten, struct region *region)
{
    if (!region->has_blocks)
        return;
    g_queue_push_head(&forgotten->regions, region_share(region));
    if (forgotten->regions.length > MAX_FORGOTTEN)
        region_release(g_queue_pop_tail(&forgotten->regions));
}

bool forgotten_regions_have(const struct forgotten_regions *forgotten, const struct region *region)
{
    return g_list_find(forgotten->regions.head, region);
}

static uint64_t fetch_end_at(const struct region *fresh, uint64_t end)
{
    return MIN(fresh->fetch_end, end + INSTRUCTION_MAX_BYTES - 1);
}

/* Processes can share a region whose memory may differ between them only if its blocks compare their code. */
static bool fits(const struct region *old, const struct region *fresh)
{
    return old->start >= fresh->start && old->end <= fresh->end && old->module.id == fresh->module.id &&
           old->module.bias == fresh->module.bias && old->module.hooks == fresh->module.hooks &&
           (old->references == 1 || (old->is_compared && old->fetch_end == fetch_end_at(fresh, old->end)));
}

static struct region *cut(struct region *fresh, uint64_t start, uint64_t end)
{
    struct region *region = region_new(start, end, fetch_end_at(fresh, end), true, fresh->module);
    region->is_compared = fresh->is_compared;
    region_release(fresh);
    return region;
}

struct region *forgotten_regions_take(struct forgotten_regions *forgotten, struct region *fresh,
                                      uint64_t guest_pc)
{
    uint64_t start = fresh->start, end = fresh->end;
    for (GList *link = forgotten->regions.head, *next; link; link = next) {
        struct region *old = link->data;
        next = link->next;
        if (old->is_compared != fresh->is_compared || old->start >= fresh->end || old->end <= fresh->start)
            continue;
        if (!fits(old, fresh) || old->is_abandoned) {
            forgotten->has_lost_one |= !old->is_compared && old->references > 1;
            g_queue_delete_link(&forgotten->regions, link);
            region_release(old);
        } else if (old->end <= guest_pc) {
            start = MAX(start, old->end);
        } else if (old->start > guest_pc) {
            end = MIN(end, old->start);
        } else {
            g_queue_delete_link(&forgotten->regions, link);
            old->fetch_end = fetch_end_at(fresh, old->end);
            old->has_returned = true;
            region_release(fresh);
            return old;
        }
    }
    return cut(fresh, start, end);
}

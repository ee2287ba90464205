/* canonical_code.c: finds a page's module by the trace's mappings. */
#include "scan/memory/canonical_code.h"

struct canonical_code *canonical_code_new(struct trace *trace, struct locator *locator)
{
    struct canonical_code *homes = g_new0(struct canonical_code, 1);
    homes->trace = trace;
    homes->locator = locator;
    return homes;
}

void canonical_code_free(struct canonical_code *homes)
{
    if (!homes)
        return;
    map64_clear(&homes->homes);
    map64_clear(&homes->spaces);
    g_free(homes);
}

static uint64_t shift_of(struct canonical_code *homes, uint64_t flat_address)
{
    const struct trace_info *info = trace_info(homes->trace);
    uint64_t image = flat_address >> SPACE_SHIFT, address = flat_address ^ image << SPACE_SHIFT;
    if (image >= info->image_count)
        return 0;
    struct place place = locator_data_from(homes->locator, (uint32_t)image, homes->time_ns, address);
    uint64_t origin = flat_address - place.offset - (place.symbol ? place.symbol->address : 0);
    if (!place.module || origin % VIEW_PAGE_BYTES)
        return 0;
    uint64_t *home = map64_at(&homes->homes, (uint64_t)(place.module - info->modules));
    if (!*home) {
        *home = origin + 1;
        *map64_at(&homes->spaces, image) = true;
    }
    return *home - 1 - origin;
}

uint64_t canonical_code_search(struct canonical_code *homes, uint64_t flat_address)
{
    uint64_t page = flat_address / VIEW_PAGE_BYTES, shift = shift_of(homes, flat_address);
    homes->recent[page % RECENT_VIEW_PAGES] = (struct recent_view_page){homes->version, page, shift};
    return shift;
}

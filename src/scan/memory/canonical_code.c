/* canonical_code.c: finds a page's module by the trace's mappings. */
#include "scan/memory/canonical_code.h"

struct code_homes *code_homes_new(struct trace *trace, struct locator *locator)
{
    struct code_homes *homes = g_new0(struct code_homes, 1);
    homes->trace = trace;
    homes->locator = locator;
    return homes;
}

void code_homes_free(struct code_homes *homes)
{
    if (!homes)
        return;
    map64_clear(&homes->homes);
    map64_clear(&homes->spaces);
    g_free(homes);
}

static uint64_t shift_of(struct code_homes *homes, uint64_t flat_address)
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

uint64_t code_homes_search(struct code_homes *homes, uint64_t flat_address)
{
    uint64_t page = flat_address / VIEW_PAGE_BYTES, shift = shift_of(homes, flat_address);
    homes->recent[page % RECENT_VIEW_PAGES] = (struct recent_view_page){homes->version, page, shift};
    return shift;
}

/* canonical_code.c: finds a page's module by the trace's mappings. */
#include "scan/memory/canonical_code.h"

struct canonical_code *canonical_code_new(struct trace *trace, struct locator *locator)
{
    struct canonical_code *code = g_new0(struct canonical_code, 1);
    code->trace = trace;
    code->locator = locator;
    return code;
}

void canonical_code_free(struct canonical_code *code)
{
    if (!code)
        return;
    map64_clear(&code->bases);
    map64_clear(&code->spaces);
    g_free(code);
}

static uint64_t shift_of(struct canonical_code *code, uint64_t flat_address)
{
    const struct trace_info *info = trace_info(code->trace);
    uint64_t image = flat_address >> SPACE_SHIFT, address = flat_address ^ image << SPACE_SHIFT;
    if (image >= info->image_count)
        return 0;
    struct place place = locator_data_from(code->locator, (uint32_t)image, code->time_ns, address);
    uint64_t origin = flat_address - place.offset - (place.symbol ? place.symbol->address : 0);
    if (!place.module || place.module->is_generated || origin % VIEW_PAGE_BYTES)
        return 0;
    uint64_t *base = map64_at(&code->bases, (uint64_t)(place.module - info->modules));
    if (!*base) {
        *base = origin + 1;
        *map64_at(&code->spaces, image) = true;
    }
    return *base - 1 - origin;
}

uint64_t canonical_code_search(struct canonical_code *code, uint64_t flat_address)
{
    uint64_t page = flat_address / VIEW_PAGE_BYTES, shift = shift_of(code, flat_address);
    code->recent[page % RECENT_VIEW_PAGES] = (struct recent_view_page){code->version, page, shift};
    return shift;
}

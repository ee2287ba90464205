/* canonical_code.h: all processes that run a program or a library fetch its code from the same pages of
 * memory. A module's *home* is where it lies in the first process that is asked about. Use it from the scan's
 * thread.
 */
#ifndef FURROW_SCAN_MEMORY_CANONICAL_CODE_H
#define FURROW_SCAN_MEMORY_CANONICAL_CODE_H

#include "base/map64.h"
#include "scan/memory/views.h"
#include "symbols/locator.h"

struct canonical_code {
    struct trace *trace;
    struct locator *locator;
    uint64_t time_ns;
    uint64_t version;
    struct map64 homes;  /* By module: the flat address that stands for 0 in its file, plus 1. */
    struct map64 spaces; /* Those that they lie in. */
    struct recent_view_page recent[RECENT_VIEW_PAGES];
};

struct canonical_code *canonical_code_new(struct trace *trace, struct locator *locator); /* Borrows both. */
void canonical_code_free(struct canonical_code *homes);                                  /* Accepts NULL. */

/* Call it when a module may have taken another's place. */
static inline void canonical_code_forget(struct canonical_code *homes, uint64_t time_ns)
{
    homes->time_ns = time_ns;
    homes->version++;
}

/* Whether any module's home is in that address space. `homes` may be NULL. */
static inline bool canonical_code_lies_in(const struct canonical_code *homes, uint32_t space)
{
    return homes && map64_get(&homes->spaces, space);
}

uint64_t canonical_code_search(struct canonical_code *homes, uint64_t flat_address);

/* The flat address of that code at its module's home; the same address if it is of no module. `homes` may be
 * NULL. */
static inline uint64_t canonical_code_address(struct canonical_code *homes, uint64_t flat_address)
{
    if (!homes)
        return flat_address;
    uint64_t page = flat_address / VIEW_PAGE_BYTES;
    const struct recent_view_page *recent = &homes->recent[page % RECENT_VIEW_PAGES];
    return flat_address + (G_LIKELY(recent->page == page && recent->version == homes->version)
                               ? recent->shift
                               : canonical_code_search(homes, flat_address));
}

#endif

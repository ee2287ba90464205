/* canonical_code.h: all processes that run a program or a library fetch its code from the same pages of
 * memory. A module's *home* is where it lies in the first process that is asked about. Use it from the scan's
 * thread.
 */
#ifndef FURROW_SCAN_MEMORY_CANONICAL_CODE_H
#define FURROW_SCAN_MEMORY_CANONICAL_CODE_H

#include "base/map64.h"
#include "scan/memory/views.h"
#include "symbols/locator.h"

struct code_homes {
    struct trace *trace;
    struct locator *locator;
    uint64_t time_ns;
    uint64_t version;
    struct map64 homes;  /* By module: the flat address that stands for 0 in its file, plus 1. */
    struct map64 spaces; /* Those that they lie in. */
    struct recent_view_page recent[RECENT_VIEW_PAGES];
};

struct code_homes *code_homes_new(struct trace *trace, struct locator *locator); /* Borrows both. */
void code_homes_free(struct code_homes *homes);                                  /* Accepts NULL. */

/* Call it when a module may have taken another's place. */
static inline void code_homes_forget(struct code_homes *homes, uint64_t time_ns)
{
    homes->time_ns = time_ns;
    homes->version++;
}

/* Whether any module's home is in that address space. `homes` may be NULL. */
static inline bool code_homes_lie_in(const struct code_homes *homes, uint32_t space)
{
    return homes && map64_get(&homes->spaces, space);
}

uint64_t code_homes_search(struct code_homes *homes, uint64_t flat_address);

/* The flat address of that code at its module's home; the same address if it is of no module. `homes` may be
 * NULL. */
static inline uint64_t code_at_home(struct code_homes *homes, uint64_t flat_address)
{
    if (!homes)
        return flat_address;
    uint64_t page = flat_address / VIEW_PAGE_BYTES;
    const struct recent_view_page *recent = &homes->recent[page % RECENT_VIEW_PAGES];
    return flat_address + (G_LIKELY(recent->page == page && recent->version == homes->version)
                               ? recent->shift
                               : code_homes_search(homes, flat_address));
}

#endif

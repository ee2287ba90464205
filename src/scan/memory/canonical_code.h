/* canonical_code.h: all processes that run a program or a library fetch its code from the same pages of
 * memory, so a model needs one address for it. The *canonical* address of code is its flat address in the
 * first process that was seen to run the module. Use it from the scan's thread. */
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
    struct map64 bases;  /* By module: the flat address that stands for 0 in its file, plus 1. */
    struct map64 spaces; /* The address spaces that those lie in. */
    struct recent_view_page recent[RECENT_VIEW_PAGES];
};

struct canonical_code *canonical_code_new(struct trace *trace, struct locator *locator); /* Borrows both. */
void canonical_code_free(struct canonical_code *code);                                   /* Accepts NULL. */

/* Call it when a module may have taken another's place. */
static inline void canonical_code_forget(struct canonical_code *code, uint64_t time_ns)
{
    code->time_ns = time_ns;
    code->version++;
}

/* Whether any canonical address is in that address space. `code` may be NULL. */
static inline bool canonical_code_lies_in(const struct canonical_code *code, uint32_t space)
{
    return code && map64_get(&code->spaces, space);
}

uint64_t canonical_code_search(struct canonical_code *code, uint64_t flat_address);

/* The canonical address of that code; the same address if it is of no module. `code` may be
 * NULL. */
static inline uint64_t canonical_code_address(struct canonical_code *code, uint64_t flat_address)
{
    if (!code)
        return flat_address;
    uint64_t page = flat_address / VIEW_PAGE_BYTES;
    const struct recent_view_page *recent = &code->recent[page % RECENT_VIEW_PAGES];
    return flat_address + (G_LIKELY(recent->page == page && recent->version == code->version)
                               ? recent->shift
                               : canonical_code_search(code, flat_address));
}

#endif

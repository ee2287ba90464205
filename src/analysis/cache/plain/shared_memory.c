/* shared_memory.c: lines of memory that processes share. The caches know them by their common addresses, and
 * the TLBs by each process's own. So such an access never passes a gate, and the other accesses pay nothing
 * for it. */
#include "analysis/cache/plain/hierarchy.h"

/* A gate may still lead to a line of the private memory that lay there before. */
static void close_gates(const struct hierarchy *hierarchy, const struct cache *cache)
{
    const struct store *store = cache ? &cache->store : NULL;
    for (size_t i = 0; store && store->gate && i < cache->config.lines; i++) {
        uint64_t line = way_line(&store->ways[i]);
        if (hierarchy_locate(hierarchy, line) != line)
            *store_gate(store, line) = 0;
    }
}

static void list_all_rivals(struct hierarchy *hierarchy)
{
    g_ptr_array_set_size(hierarchy->all_rivals, 0);
    for (unsigned i = 0; i < hierarchy->cores->len; i++) {
        const struct core *core = hierarchy->cores->pdata[i];
        for (enum level level = 0; core != hierarchy->core && level < LEVEL_LLC; level++) {
            if (core->levels[level])
                g_ptr_array_add(hierarchy->all_rivals, core->levels[level]);
        }
    }
}

void common_enter(struct hierarchy *hierarchy)
{
    struct core *core = hierarchy->core;
    uint64_t *seen = &core->views_seen[hierarchy->batch->space % G_N_ELEMENTS(core->views_seen)];
    list_all_rivals(hierarchy);
    if (*seen == hierarchy->views->version)
        return;
    *seen = hierarchy->views->version;
    close_gates(hierarchy, core->levels[LEVEL_L1I]);
    close_gates(hierarchy, core->levels[LEVEL_L1D]);
}

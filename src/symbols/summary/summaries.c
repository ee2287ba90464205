#include "symbols/summary/summaries.h"

#include "symbols/summary/summary_maker.h"
#include "trace/read/summaries.h"

struct summaries {
    struct trace *trace;
    struct sources *sources;
    GHashTable *made; /* By the code_address of their start. */
};

struct summaries *summaries_new(struct trace *trace, struct sources *sources)
{
    struct summaries *summaries = g_new(struct summaries, 1);
    *summaries =
        (struct summaries){trace, sources,
                           g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                                 function_summary_free)};
    return summaries;
}

void summaries_free(struct summaries *summaries)
{
    g_hash_table_unref(summaries->made);
    g_free(summaries);
}

const struct function_summary *summaries_find(struct summaries *summaries, struct code_address address)
{
    const struct function_summary *summary = trace_summary(summaries->trace, address);
    if (summary || address.module == NO_MODULE)
        return summary;
    struct summary_source source = {sources_file(summaries->sources, address.module),
                                    sources_units(summaries->sources, address.module), NULL, 0};
    source.symbols = trace_symbols(summaries->trace, address.module, &source.symbol_count);
    struct span extent = summary_extent(&source, address.address);
    if (extent.start == extent.end)
        return NULL;
    const uint64_t numbers[] = {address.module, extent.start};
    g_autoptr(GBytes) key = g_bytes_new(numbers, sizeof numbers);
    struct function_summary *made = g_hash_table_lookup(summaries->made, key);
    if (!made) {
        made = summary_make(&source, extent);
        g_hash_table_insert(summaries->made, g_steal_pointer(&key), made);
    }
    return made;
}

bool summaries_have_lines(struct summaries *summaries, uint32_t module)
{
    return trace_has_summaries(summaries->trace, module)
               ? trace_summaries_have_lines(summaries->trace, module)
               : sources_have_lines(summaries->sources, module, NULL);
}

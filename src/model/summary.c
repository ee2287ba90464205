#include "model/summary.h"

#include <glib.h>
#include <stdlib.h>

void function_summary_free(void *pointer)
{
    struct function_summary *summary = pointer;
    if (!summary)
        return;
    g_free(summary->scopes);
    g_free(summary->spans);
    g_free(summary->calls);
    g_free(summary);
}

static int compare_with_span(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct summary_span *span = item;
    return address < span->start ? -1 : address >= span->end;
}

const struct summary_scope *summary_scope_at(const struct function_summary *summary, uint64_t address)
{
    if (summary->span_count == 0)
        return NULL;
    const struct summary_span *span =
        bsearch(&address, summary->spans, summary->span_count, sizeof *span, compare_with_span);
    return span ? &summary->scopes[span->scope] : NULL;
}

const struct summary_scope *summary_scope_caller(const struct function_summary *summary,
                                                 const struct summary_scope *scope)
{
    return scope->caller == NO_SCOPE ? NULL : &summary->scopes[scope->caller];
}

static int compare_with_call(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct summary_call *call = item;
    return address < call->address ? -1 : address > call->address;
}

const struct summary_call *summary_call_at(const struct function_summary *summary, uint64_t address)
{
    if (summary->call_count == 0)
        return NULL;
    return bsearch(&address, summary->calls, summary->call_count, sizeof *summary->calls, compare_with_call);
}

#include "analysis/values/values_analysis.h"

#include <inttypes.h>
#include <stdio.h>

#include "symbols/locator.h"

guint values_shown_count(const struct values_answer *answer, const struct value_site *site)
{
    return answer->top ? (guint)MIN(answer->top, site->frequent.values->len) : site->frequent.values->len;
}

struct units_text values_hex(int64_t value)
{
    struct units_text hex;
    snprintf(hex.text, sizeof hex.text, "0x%" PRIx64, (uint64_t)value);
    return hex;
}

char *values_symbol(const struct values_answer *answer, const struct value_site *site, int64_t value)
{
    if (site->image == NO_IMAGE)
        return NULL;
    struct place place = locator_data(answer->locator, site->image, site->last_ns, (uint64_t)value);
    if (!place.symbol)
        return NULL;
    g_autofree char *name = symbol_demangle(place.symbol);
    return place.offset ? g_strdup_printf("%s+0x%" PRIx64, name, place.offset) : g_steal_pointer(&name);
}

static const char *why_no_values(const struct trace_info *info)
{
    for (size_t i = 0; i < info->site_count; i++) {
        if (info->sites[i].kind != SITE_WATCH)
            return "no marker, probe or capture gave a value in the selected part of the run";
    }
    return "no values were recorded; record with --capture or --probe, or use FURROW_VALUE or FURROW_EVENT "
           "of <furrow/markers.h>";
}

static void *run(const struct analysis_input *input, const void *settings, GError **error)
{
    struct trace *trace = selection_trace(input->selection);
    g_autoptr(GPtrArray) sites = values_profile(input->selection);
    if (sites->len == 0) {
        error_set(error, ERROR_NO_MATCH, "%s", why_no_values(trace_info(trace)));
        return NULL;
    }
    uint64_t top = settings ? ((const struct values_settings *)settings)->top : VALUES_USUAL_TOP;
    struct values_answer *answer = g_new(struct values_answer, 1);
    *answer = (struct values_answer){g_steal_pointer(&sites), top, locator_new(trace)};
    return answer;
}

static void free_answer(void *pointer)
{
    struct values_answer *answer = pointer;
    locator_free(answer->locator);
    g_ptr_array_unref(answer->sites);
    g_free(answer);
}

const struct analysis values_analysis = {
    .name = "values",
    .detail = DETAIL_EVENTS,
    .only_instructions = true,
    .run = run,
    .to_json = values_json,
    .free = free_answer,
};

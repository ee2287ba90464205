#include "analysis/values/values.h"

#include <inttypes.h>
#include <string.h>

#include "model/event_kinds.h"
#include "scan/scan.h"
#include "symbols/locator.h"

enum { PART_RESULT = EVENT_ARGUMENTS, PART_WHOLE, PARTS };

struct profile {
    struct selection *selection;
    struct trace *trace;
    GPtrArray *sites;
    GHashTable *by_name;    /* With the period: samples of different periods weigh differently. */
    struct map64 by_number; /* From a trace's site and a part, to one more than the index in `sites`. */
    size_t distinct;
};

static void free_site(void *data)
{
    struct value_site *site = data;
    g_free(site->name);
    frequent_clear(&site->frequent);
    g_free(site);
}

static char *name_of(const struct site *site, unsigned part)
{
    if (part == PART_WHOLE)
        return g_strdup(site->name);
    g_autofree char *function = symbol_demangle(&(struct symbol){.name = site->name});
    return part == PART_RESULT ? g_strdup_printf("%s:result", function)
                               : g_strdup_printf("%s:arg%u", function, part);
}

static uint64_t place_by_name(struct profile *profile, const struct site *recorded, unsigned part,
                              uint32_t image)
{
    g_autofree char *name = name_of(recorded, part);
    g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", recorded->period, name);
    uint64_t place = GPOINTER_TO_SIZE(g_hash_table_lookup(profile->by_name, key));
    if (place)
        return place;
    struct value_site *site = g_new(struct value_site, 1);
    *site = (struct value_site){
        .name = g_steal_pointer(&name), .kind = recorded->kind, .period = recorded->period, .image = image};
    frequent_init(&site->frequent);
    g_ptr_array_add(profile->sites, site);
    g_hash_table_insert(profile->by_name, g_steal_pointer(&key), GSIZE_TO_POINTER(profile->sites->len));
    return profile->sites->len;
}

/* Prunes the site with the most distinct values, so that one site with many does not make the counts of the
 * others inexact. */
static void make_room(struct profile *profile)
{
    struct value_site *largest = profile->sites->pdata[0];
    for (guint i = 1; i < profile->sites->len; i++) {
        struct value_site *site = profile->sites->pdata[i];
        largest = site->frequent.values->len > largest->frequent.values->len ? site : largest;
    }
    profile->distinct -= frequent_prune(&largest->frequent);
}

static void sample(struct profile *profile, const struct batch *batch, unsigned part, uint64_t value)
{
    uint64_t number = event_subject(batch->event);
    const struct trace_info *info = trace_info(profile->trace);

    uint64_t *place = map64_at(&profile->by_number, number * PARTS + part);
    if (*place == 0)
        *place = place_by_name(profile, &info->sites[number], part, batch->image);
    struct value_site *site = profile->sites->pdata[*place - 1];
    site->image = site->image == batch->image ? site->image : NO_IMAGE;
    site->last_ns = batch->time_ns;
    histogram_add(&site->histogram, (int64_t)value);
    if (frequent_add(&site->frequent, (int64_t)value) && ++profile->distinct > VALUES_EXACT_LIMIT)
        make_room(profile);
}

/* A function's own arguments and result are recorded just outside it. */
static bool is_selected(const struct profile *profile, const struct batch *batch)
{
    const struct trace_info *info = trace_info(profile->trace);
    uint32_t type = batch->event->type;
    uint64_t number = event_subject(batch->event);
    if ((type != EVENT_VALUE && type != EVENT_CALL && type != EVENT_RETURN) || number >= info->site_count ||
        batch->warmup)
        return false;
    const struct site *site = &info->sites[number];
    return batch->in_function ||
           selection_names_code(profile->selection, (struct code_address){site->module, site->address});
}

static int compare_names(const void *left, const void *right)
{
    return strcmp((*(struct value_site *const *)left)->name, (*(struct value_site *const *)right)->name);
}

GPtrArray *values_profile(struct selection *selection)
{
    struct profile profile = {.selection = selection,
                              .trace = selection_trace(selection),
                              .sites = g_ptr_array_new_with_free_func(free_site),
                              .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    struct scan *scan = scan_new(selection, (struct scan_request){.events = true});
    for (const struct batch *batch; (batch = scan_next(scan));) {
        const struct event *event = batch->event;
        if (!event || !is_selected(&profile, batch))
            continue;
        if (event->type == EVENT_VALUE)
            sample(&profile, batch, PART_WHOLE, event->value.value);
        if (event->type == EVENT_RETURN)
            sample(&profile, batch, PART_RESULT, event->call_return.result);
        for (unsigned i = 0; event->type == EVENT_CALL && !event->call.is_restated && i < EVENT_ARGUMENTS;
             i++)
            if (!(event->call.unknown_arguments >> i & 1))
                sample(&profile, batch, i, event->call.arguments[i]);
    }
    scan_free(scan);
    g_hash_table_destroy(profile.by_name);
    map64_clear(&profile.by_number);
    for (guint i = 0; i < profile.sites->len; i++)
        frequent_sort(&((struct value_site *)profile.sites->pdata[i])->frequent);
    g_ptr_array_sort(profile.sites, compare_names);
    return profile.sites;
}

/* values.c: `furrow values`. */
#include "analysis/values/values.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/input/input.h"
#include "cli/input/option_numbers.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/print/table.h"
#include "symbols/locator.h"
#include "text/units.h"

enum { DEFAULT_TOP = 10, BAR_WIDTH = 40, SMALL_NEGATIVES = 1 << 24 };

static const char *const kind_names[SITE_KINDS] = {[SITE_WATCH] = "mark",
                                                   [SITE_EVENT] = "event",
                                                   [SITE_VALUE] = "value",
                                                   [SITE_PROBE] = "probe",
                                                   [SITE_CAPTURE] = "capture"};

struct report {
    const struct input *input;
    const GPtrArray *sites;
    uint64_t top;
    struct locator *locator;
    struct output *output;
};

static guint shown_count(const struct report *report, const struct value_site *site)
{
    return report->top ? (guint)MIN(report->top, site->frequent.values->len) : site->frequent.values->len;
}

static struct units_text as_hex(int64_t value)
{
    struct units_text hex;
    snprintf(hex.text, sizeof hex.text, "0x%" PRIx64, (uint64_t)value);
    return hex;
}

/* What is wider than 40 bits is most likely a pointer or a set of bits. */
static struct units_text readable(int64_t value)
{
    if (value >> 40 != 0 && value >> 40 != -1)
        return as_hex(value);
    struct units_text decimal;
    snprintf(decimal.text, sizeof decimal.text, "%" PRId64, value);
    return decimal;
}

/* The function or global that the value points into, or NULL. */
static char *symbol_of(const struct report *report, const struct value_site *site, int64_t value)
{
    if (site->image == NO_IMAGE)
        return NULL;
    struct place place = locator_data(report->locator, site->image, site->last_ns, (uint64_t)value);
    if (!place.symbol)
        return NULL;
    g_autofree char *name = symbol_demangle(place.symbol);
    return place.offset ? g_strdup_printf("%s+0x%" PRIx64, name, place.offset) : g_steal_pointer(&name);
}

/* A register does not say how wide its value is. */
static char *meaning_of(const struct report *report, const struct value_site *site, int64_t value)
{
    bool is_register = site->kind == SITE_PROBE || site->kind == SITE_CAPTURE;
    if (is_register && value <= UINT32_MAX && value > UINT32_MAX - SMALL_NEGATIVES)
        return g_strdup_printf("%" PRId32 " as an int", (int32_t)value);
    return symbol_of(report, site, value);
}

static void print_top(const struct report *report, const struct value_site *site)
{
    struct table *table = table_new((const char *[]){"", ">value", ">count", ">share", "", NULL});
    for (guint i = 0; i < shown_count(report, site); i++) {
        const struct frequency *frequency = &g_array_index(site->frequent.values, struct frequency, i);
        g_autofree char *meaning = meaning_of(report, site, frequency->value);
        table_cell(table, "%s", "");
        table_cell(table, "%s", readable(frequency->value).text);
        table_cell(table, "%s%s", frequency->missed ? "at least " : "", units_exact(frequency->count).text);
        table_share(table, frequency->count, site->histogram.samples);
        table_cell(table, "%s", meaning ? meaning : "");
    }
    table_print(table, report->output);
}

static void print_histogram(const struct report *report, const struct histogram *histogram)
{
    g_autoptr(GArray) bins = histogram_bins(histogram);
    uint64_t fullest = 1;
    for (guint i = 0; i < bins->len; i++)
        fullest = MAX(fullest, g_array_index(bins, struct bin, i).count);
    struct table *table = table_new((const char *[]){"", ">from", ">to", ">count", ">share", "", NULL});
    for (guint i = 0; i < bins->len; i++) {
        const struct bin *bin = &g_array_index(bins, struct bin, i);
        g_autofree char *bar = g_strnfill((size_t)(BAR_WIDTH * ((double)bin->count / (double)fullest)), '#');
        table_cell(table, "%s", "");
        table_cell(table, "%s", readable(bin->min).text);
        table_cell(table, "%s", readable(bin->max).text);
        table_count(table, bin->count);
        table_share(table, bin->count, histogram->samples);
        table_cell(table, "%s", bar);
    }
    output_printf(report->output, "\n");
    table_print(table, report->output);
}

static void print_site(const struct report *report, const struct value_site *site)
{
    const struct histogram *histogram = &site->histogram;
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s: %s sample%s", site->name, units_exact(histogram->samples).text,
                    units_plural(histogram->samples));
    if (site->period > 1)
        g_string_append_printf(line, " (1 in %s)", units_exact(site->period).text);
    if (histogram->min == histogram->max) {
        g_autofree char *meaning = meaning_of(report, site, histogram->min);
        g_string_append_printf(line, ", always %s", readable(histogram->min).text);
        output_line(report->output, "%s%s%s", line->str, meaning ? ", " : "", meaning ? meaning : "");
        return;
    }
    if (!site->frequent.missed)
        g_string_append_printf(line, ", %s distinct", units_exact(site->frequent.values->len).text);
    output_line(report->output, "%s, from %s to %s", line->str, readable(histogram->min).text,
                readable(histogram->max).text);
    if (site->frequent.missed)
        output_line(report->output, "  Too many distinct values to count exactly: a count may be %s too low.",
                    units_exact(site->frequent.missed).text);
    if (shown_count(report, site) > 0)
        print_top(report, site);
    print_histogram(report, histogram);
}

static void add_site(const struct report *report, const struct value_site *site, json_object *object)
{
    json_add_text(object, "name", site->name);
    json_add_text(object, "kind", kind_names[site->kind]);
    json_add_count(object, "period", site->period);
    json_add_count(object, "samples", site->histogram.samples);
    json_add_integer(object, "min", site->histogram.min);
    json_add_integer(object, "max", site->histogram.max);
    json_add_flag(object, "exact", !site->frequent.missed);
    json_add_count(object, "count_error", site->frequent.missed);
    if (!site->frequent.missed)
        json_add_count(object, "distinct", site->frequent.values->len);

    json_object *top = json_add_array(object, "top");
    for (guint i = 0; i < shown_count(report, site); i++) {
        const struct frequency *frequency = &g_array_index(site->frequent.values, struct frequency, i);
        g_autofree char *symbol = symbol_of(report, site, frequency->value);
        json_object *entry = json_append_object(top);
        json_add_integer(entry, "value", frequency->value);
        json_add_text(entry, "hex", as_hex(frequency->value).text);
        json_add_count(entry, "count", frequency->count);
        if (symbol)
            json_add_text(entry, "symbol", symbol);
    }
    json_object *histogram = json_add_array(object, "histogram");
    g_autoptr(GArray) bins = histogram_bins(&site->histogram);
    for (guint i = 0; i < bins->len; i++) {
        const struct bin *bin = &g_array_index(bins, struct bin, i);
        json_object *entry = json_append_object(histogram);
        json_add_integer(entry, "min", bin->min);
        json_add_integer(entry, "max", bin->max);
        json_add_count(entry, "count", bin->count);
    }
}

static void print_json(const struct report *report)
{
    json_object *object = json_object_new_object();
    json_object *sites = json_add_array(object, "sites");
    for (guint i = 0; i < report->sites->len; i++)
        add_site(report, report->sites->pdata[i], json_append_object(sites));
    input_add_json(report->input, object);
    json_print(report->output, object);
}

static bool has_samples(const struct report *report)
{
    if (report->sites->len > 0)
        return true;
    const struct trace_info *info = trace_info(report->input->trace);
    bool has_sites = false;
    for (size_t i = 0; i < info->site_count; i++)
        has_sites |= info->sites[i].kind != SITE_WATCH;
    message_error("%s", has_sites ? "no marker, probe or capture gave a value in the selected part of the run"
                                  : "no values were recorded; record with --capture or --probe, or use "
                                    "FURROW_VALUE or FURROW_EVENT of <furrow/markers.h>");
    return false;
}

static bool print_report(struct report *report, const result_options *wanted)
{
    if (!has_samples(report) || !(report->output = output_open(wanted->path)))
        return false;
    report->locator = locator_new(report->input->trace);
    if (wanted->json)
        print_json(report);
    for (guint i = 0; !wanted->json && i < report->sites->len; i++) {
        output_printf(report->output, "%s", i ? "\n" : "");
        print_site(report, report->sites->pdata[i]);
    }
    locator_free(report->locator);
    return output_close(report->output);
}

static int values_main(int argc, char **argv)
{
    g_autofree char *top = NULL;
    g_auto(result_options) wanted = {0};
    const GOptionEntry entries[] = {
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &top,
         "Show each site's N commonest values (default 10; 0 for all)", "N"},
        READING_RESULT_OPTIONS(&wanted),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .about = "Shows the values of each marker, probe, and captured argument or result: the commonest\n"
                 "with their shares, the range and a histogram.",
        .example = "furrow values --capture malloc -- ls -l\n"
                   "furrow values --top 3 --json trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct input input;
    struct report report = {.input = &input, .top = DEFAULT_TOP};
    if (!option_parse_count("--top", top, &report.top) ||
        !input_open(&input,
                    &(struct question){.verb = "values", .detail = DETAIL_EVENTS, .only_instructions = true},
                    operands))
        return EXIT_ERROR;
    g_autoptr(GPtrArray) sites = values_profile(input.selection);
    report.sites = sites;
    bool printed = input_finish(&input) && print_report(&report, &wanted);
    return input_close(&input, printed ? EXIT_SUCCESS : EXIT_ERROR);
}

const struct verb values_verb = {"values", values_main,
                                 "Show the values of markers, probes and captured calls"};

/* dump.c: `furrow dump`. The output file is opened last, so that a mistake leaves an old one alone. */
#include "cli/dump.h"

#include <stdlib.h>

#include "cli/message.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "cli/select_options.h"
#include "cli/verbs.h"

enum { FORMAT_TEXT, FORMAT_CSV, FORMAT_LACKEY, FORMATS };

static const char *const format_names[FORMATS + 1] = {"text", "csv", "lackey", NULL};

static const struct format {
    void (*write)(struct dump *dump);
    bool shows_events;
    bool shows_processes;
    unsigned lacks_kinds;
} formats[FORMATS] = {
    [FORMAT_TEXT] = {dump_text, .shows_events = true, .shows_processes = true},
    [FORMAT_CSV] = {dump_csv, .shows_processes = true},
    [FORMAT_LACKEY] = {dump_lackey, .lacks_kinds = KIND_BIT(ACCESS_PREFETCH) | KIND_BIT(ACCESS_FLUSH)},
};

static bool format_holds(int format, unsigned kinds)
{
    unsigned lacking = kinds & formats[format].lacks_kinds;
    if (lacking)
        message_error("--kind %s: the %s format has no such line; use --format csv",
                      access_kind_names[g_bit_nth_lsf(lacking, -1)], format_names[format]);
    return lacking == 0;
}

static bool spans_images(const struct dump *dump)
{
    const struct thread *all = trace_info(dump->trace)->threads;
    size_t count = 0;
    const uint32_t *threads = selection_threads(dump->selection, &count);
    for (size_t i = 1; i < count; i++) {
        if (all[threads[i]].start.image != all[threads[0]].start.image)
            return true;
    }
    return false;
}

static bool write_rows(struct dump *dump, const struct format *format, const struct criteria *criteria)
{
    if (trace_info(dump->trace)->recording.detail == DETAIL_FLOW && !criteria->kinds)
        message_warning(
            "this trace was recorded with --detail flow, so it has instructions but no data accesses");
    if (!format->shows_processes && spans_images(dump))
        message_warning(
            "this format cannot tell the address spaces of several programs apart; choose one with "
            "--exe or --pid");
    selection_start(dump->selection, format->shows_events);
    format->write(dump);
    bool ran_to_the_end = !dump->output->error;
    if (!output_close(dump->output))
        return false;
    if (ran_to_the_end && !dump->has_rows)
        message_warning("nothing matches: the selected part of the trace has no %s",
                        criteria->kinds ? "access of the kinds that --kind names" : "instructions");
    return true;
}

static bool dump_trace(char **operands, const struct criteria *criteria, const struct format *format,
                       const char *output_path)
{
    struct dump dump = {.trace = reading_open("dump", operands)};
    if (!dump.trace)
        return false;
    g_autoptr(GError) error = NULL;
    dump.selection = selection_new(dump.trace, criteria, &error);
    if (dump.selection)
        dump.output = output_open(output_path, operands[0]);
    else
        message_error("%s", error->message);
    bool written = dump.output && write_rows(&dump, format, criteria);
    selection_free(dump.selection);
    reading_close(dump.trace);
    return written;
}

int verb_dump(int argc, char **argv)
{
    g_autofree char *format_name = NULL;
    g_autofree char *output_path = NULL;
    const GOptionEntry entries[] = {
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &format_name, "text (the default), csv or lackey", "NAME"},
        READING_OUTPUT_OPTION(&output_path),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .usage = "[SELECTION] [OPTIONS] TRACE",
        .about = "Prints each instruction and then its memory accesses, with threads merged in time order.\n"
                 "The text format adds symbols, disassembly, system calls and signals.",
        .example = "furrow dump --from 1M --count 20 trace.furrow\n"
                   "furrow dump --exe cc1 --kind read,write --format csv -o cc1.csv trace.furrow",
        .groups = {{"Selection", select_options}, {"Options", entries}},
        .error_status = EXIT_ERROR,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct criteria criteria;
    int format = FORMAT_TEXT;
    bool dumped = select_options_read(&criteria) &&
                  options_choose("--format", format_name, format_names, &format) &&
                  format_holds(format, criteria.kinds) &&
                  dump_trace(operands, &criteria, &formats[format], output_path);
    criteria_clear(&criteria);
    return dumped ? EXIT_SUCCESS : EXIT_ERROR;
}

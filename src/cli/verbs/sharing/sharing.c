/* sharing.c: `furrow sharing`. */
#include "analysis/sharing/sharing.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/support/places.h"
#include "cli/input/input.h"
#include "cli/input/option_numbers.h"
#include "cli/input/options.h"
#include "cli/input/reading.h"
#include "cli/input/verb.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/print/table.h"
#include "cli/verb_json.h"
#include "symbols/locator.h"
#include "text/units.h"

enum { DEFAULT_TOP = 20, MAX_USERS_SHOWN = 12, MAX_SCOPES = 64 };

struct report {
    const struct input *input;
    struct sharing sharing;
    uint64_t top;
    struct places *places;
    struct output *output;
};

/* The parties of one thread on one source line. */
struct user {
    struct party party;
    int32_t tid;
    const char *function;
    struct source_line place;
};

/* For an atomic or a container that was inlined, the code that used it says more. The function is NULL unless
 * that was inlined too. */
static struct source_scope own_scope(const struct report *report, struct code_address code)
{
    struct source_scope scopes[MAX_SCOPES] = {0};
    size_t count = sources_scopes(places_sources(report->places), code, scopes, MAX_SCOPES), own = 0;
    while (own + 1 < count &&
           (!scopes[own].place.file || g_str_has_prefix(scopes[own].place.file, "/usr/include/")))
        own++;
    return (struct source_scope){own + 1 < count ? scopes[own].function : NULL, scopes[own].place};
}

static struct user user_of(const struct report *report, const struct party *party)
{
    struct source_scope scope = own_scope(report, party->code);
    g_autofree char *inlined =
        scope.function ? symbol_demangle(&(struct symbol){.name = scope.function}) : NULL;
    return (struct user){
        *party, trace_info(report->input->trace)->threads[party->thread].start.tid,
        inlined ? g_intern_string(inlined) : places_name(report->places, party->code).function, scope.place};
}

static int compare_places(const void *left, const void *right)
{
    const struct user *a = left, *b = right;
    const uint64_t keys[][2] = {
        {a->party.thread, b->party.thread},
        {a->party.object_address, b->party.object_address},
        {a->party.origin ? a->party.origin->id + 1 : 0, b->party.origin ? b->party.origin->id + 1 : 0},
        {a->place.line, b->place.line},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    }
    int order = g_strcmp0(a->place.file, b->place.file);
    return order ? order : strcmp(a->function, b->function);
}

static int compare_transfers(const void *left, const void *right)
{
    uint64_t a = ((const struct user *)left)->party.transfers,
             b = ((const struct user *)right)->party.transfers;
    return (a < b) - (a > b);
}

/* Of struct user, most transfers first; never empty. */
static GArray *users_of(const struct report *report, const struct shared_line *line)
{
    GArray *users = g_array_new(false, false, sizeof(struct user));
    for (uint32_t index = line->first_party; index;) {
        struct user user = user_of(report, &g_array_index(report->sharing.parties, struct party, index));
        g_array_append_val(users, user);
        index = user.party.next;
    }
    g_array_sort(users, compare_places);
    struct user *all = (struct user *)users->data, *kept = all;
    for (const struct user *user = all + 1; user < all + users->len; user++) {
        if (compare_places(kept, user) == 0)
            party_merge(&kept->party, &user->party);
        else
            *++kept = *user;
    }
    g_array_set_size(users, (guint)(kept + 1 - all));
    g_array_sort(users, compare_transfers);
    return users;
}

/* The busiest user that has an object, if any has. */
static const struct party *main_party(const GArray *users)
{
    guint i = 0;
    while (i + 1 < users->len && !g_array_index(users, struct user, i).party.origin)
        i++;
    return &g_array_index(users, struct user, i).party;
}

static uint64_t object_offset(const struct party *party)
{
    return party->line_address + party->start - party->object_address;
}

static int32_t pid_of(const struct report *report, const struct shared_line *line)
{
    return trace_info(report->input->trace)->images[line->image].start.pid;
}

/* Where a heap block was allocated, in the program's own code. */
static struct source_line allocation_line(const struct report *report, const struct party *party)
{
    return party->allocation ? own_scope(report, party->allocation->call).place : (struct source_line){0};
}

static void place_cell(struct table *table, struct source_line place)
{
    const char *slash = place.file ? strrchr(place.file, '/') : NULL;
    if (place.file)
        table_cell(table, "%s:%" PRIu32, slash ? slash + 1 : place.file, place.line);
    else
        table_cell(table, "%s", "");
}

static void print_users(const struct report *report, const GArray *users)
{
    struct table *table = table_new((const char *[]){"", ">transfers", ">thread", "access", "object",
                                                     ">bytes", "line", "function", NULL});
    for (guint i = 0; i < MIN(users->len, MAX_USERS_SHOWN); i++) {
        const struct user *user = &g_array_index(users, struct user, i);
        const struct party *party = &user->party;
        table_cell(table, "%s", "");
        table_count(table, party->transfers);
        table_cell(table, "%" PRId32, user->tid);
        table_cell(table, "%s", party->writes ? "write" : "read");
        if (party->origin)
            table_cell(table, "%s+0x%" PRIx64, party->origin->name, object_offset(party));
        else
            table_cell(table, "0x%" PRIx64, party->line_address + party->start);
        table_cell(table, "%d", party->end - party->start);
        place_cell(table, user->place);
        table_cell(table, "%s", user->function);
    }
    table_print(table, report->output);
    if (users->len > MAX_USERS_SHOWN)
        output_line(report->output, "  and %u more; --json lists all", users->len - MAX_USERS_SHOWN);
}

static void print_line(const struct report *report, const struct shared_line *line)
{
    g_autoptr(GArray) users = users_of(report, line);
    const struct origin *origin = main_party(users)->origin;
    bool is_true = shared_line_is_true(line);
    uint64_t others = is_true ? line->transfers - line->true_transfers : line->true_transfers;
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%s sharing of %s at 0x%" PRIx64, is_true ? "True" : "False",
                    origin ? origin->name : "the line", line->address);
    if (trace_info(report->input->trace)->image_count > 1)
        g_string_append_printf(title, " in process %" PRId32, pid_of(report, line));
    g_string_append_printf(title, ": %s transfer%s", units_exact(line->transfers).text,
                           units_plural(line->transfers));
    if (others)
        g_string_append_printf(title, ", %s of them %s", units_exact(others).text,
                               is_true ? "false" : "true");
    output_printf(report->output, "\n");
    output_line(report->output, "%s", title->str);
    struct source_line allocated = allocation_line(report, main_party(users));
    if (allocated.file)
        output_line(report->output, "  allocated at %s:%" PRIu32, allocated.file, allocated.line);
    print_users(report, users);
}

static guint shown_count(const struct report *report)
{
    return report->top ? (guint)MIN(report->top, report->sharing.lines->len) : report->sharing.lines->len;
}

static void print_text(const struct report *report)
{
    const struct sharing *sharing = &report->sharing;
    guint count = sharing->lines->len;
    if (count == 0) {
        output_line(report->output, "No cache line moved between threads.");
        return;
    }
    output_line(
        report->output, "%s cache line%s moved between threads %s time%s: %s by false sharing, %s by true.",
        units_exact(count).text, units_plural(count), units_exact(sharing->transfers).text,
        units_plural(sharing->transfers), units_exact(sharing->transfers - sharing->true_transfers).text,
        units_exact(sharing->true_transfers).text);
    for (guint i = 0; i < shown_count(report) && !report->output->error; i++)
        print_line(report, &g_array_index(sharing->lines, struct shared_line, i));
    if (shown_count(report) < count)
        output_printf(report->output, "\nand %s more; --top 0 shows all\n",
                      units_exact(count - shown_count(report)).text);
}

static void add_object(json_object *object, const struct party *party)
{
    json_add_text_or_null(object, "object", party->origin ? party->origin->name : NULL);
    json_object_object_add(object, "offset",
                           party->origin ? json_object_new_uint64(object_offset(party)) : NULL);
}

static void add_line(const struct report *report, const struct shared_line *line, json_object *object)
{
    g_autoptr(GArray) users = users_of(report, line);
    json_add_address(object, "address", line->address);
    json_add_integer(object, "pid", pid_of(report, line));
    add_object(object, main_party(users));
    json_add_text(object, "kind", shared_line_is_true(line) ? "true-sharing" : "false-sharing");
    json_add_count(object, "transfers", line->transfers);
    json_add_count(object, "true_transfers", line->true_transfers);
    json_add_count(object, "false_transfers", line->transfers - line->true_transfers);
    struct source_line allocated = allocation_line(report, main_party(users));
    if (allocated.file) {
        json_object *place = json_object_new_object();
        json_add_source(place, allocated.file, allocated.line);
        json_object_object_add(object, "allocation", place);
    }
    json_object *uses = json_add_array(object, "uses");
    for (guint i = 0; i < users->len; i++) {
        const struct user *user = &g_array_index(users, struct user, i);
        json_object *access = json_append_object(uses);
        json_add_integer(access, "tid", user->tid);
        json_add_text(access, "kind", user->party.writes ? "write" : "read");
        json_add_address(access, "address", user->party.line_address + user->party.start);
        json_add_integer(access, "size", user->party.end - user->party.start);
        add_object(access, &user->party);
        json_add_text(access, "function", user->function);
        json_add_source(access, user->place.file, user->place.line);
        json_add_count(access, "transfers", user->party.transfers);
    }
}

static void print_json(const struct report *report)
{
    const struct sharing *sharing = &report->sharing;
    json_object *object = json_object_new_object();
    json_add_count(object, "distinct", sharing->lines->len);
    json_add_count(object, "transfers", sharing->transfers);
    json_add_count(object, "true_transfers", sharing->true_transfers);
    json_add_count(object, "false_transfers", sharing->transfers - sharing->true_transfers);
    json_object *lines = json_add_array(object, "lines");
    for (guint i = 0; i < shown_count(report); i++)
        add_line(report, &g_array_index(sharing->lines, struct shared_line, i), json_append_object(lines));
    input_add_json(report->input, object);
    json_print(report->output, object);
}

void sharing_print_json(struct output *output, const struct input *input, const struct sharing *sharing,
                        uint64_t top)
{
    const struct report report = {input, *sharing, top, places_new(input->trace), output};
    print_json(&report);
    places_free(report.places);
}

static bool print_report(struct report *report, const result_options *wanted)
{
    if (!(report->output = output_open(wanted->path)))
        return false;
    if (!report->sharing.saw_threads && !selection_caveat(report->input->selection))
        message_warning("no process in the selected part of the run has two threads, or uses memory in "
                        "common with another, so nothing can be shared");
    report->places = places_new(report->input->trace);
    (wanted->json ? print_json : print_text)(report);
    places_free(report->places);
    return output_close(report->output);
}

static int sharing_main(int argc, char **argv)
{
    g_autofree char *top = NULL;
    g_auto(result_options) wanted = {0};
    const GOptionEntry entries[] = {
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &top, "Show the N lines that move most (default 20; 0 for all)",
         "N"},
        READING_RESULT_OPTIONS(&wanted),
        G_OPTION_ENTRY_NULL,
    };
    const struct verb_syntax syntax = {
        .about =
            "Shows the cache lines that move between threads, most first. Sharing is true if the threads\n"
            "use the same bytes, and false if their bytes only lie in the same line.",
        .example = "furrow sharing -o sharing.txt -- pigz -p 4 -k big.tar\n"
                   "furrow sharing --watch counters --json trace.furrow",
        .groups = {{"Options", entries}},
        .takes_input = true,
    };
    g_auto(GStrv) operands = options_parse(&syntax, argc, argv);
    struct input input;
    struct report report = {.input = &input, .top = DEFAULT_TOP};
    if (!option_parse_count("--top", top, &report.top) ||
        !input_open(&input, &(struct question){.verb = "sharing", .detail = DETAIL_FULL}, operands))
        return EXIT_ERROR;
    sharing_find(&report.sharing, input.selection);
    bool printed = input_finish(&input) && print_report(&report, &wanted);
    sharing_clear(&report.sharing);
    return input_close(&input, printed ? EXIT_SUCCESS : EXIT_ERROR);
}

const struct verb sharing_verb = {"sharing", sharing_main,
                                  "Find the cache lines that move between threads: true and false sharing"};

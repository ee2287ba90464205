/* select_options.c: turns words into criteria. What they mean is in select/selection.h. */
#include "cli/select_options.h"

#include "cli/message.h"
#include "cli/options.h"
#include "cli/units.h"

static struct {
    char **pids, **tids, **exe_globs, **kinds, **windows, **functions, **watches;
    char *from, *count;
    gboolean no_stack, shared;
} given;

const GOptionEntry select_options[] = {
    {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.pids, "Only this process; may be repeated", "N"},
    {"tid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.tids, "Only this thread; may be repeated", "N"},
    {"exe", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.exe_globs,
     "Only programs whose path or base name matches; may be repeated", "GLOB"},
    {"window", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.windows,
     "Only this window or region, from 0; may be repeated", "N"},
    {"from", 0, 0, G_OPTION_ARG_FILENAME, &given.from, "Start at this instruction of each thread, from 0",
     "N"},
    {"count", 0, 0, G_OPTION_ARG_FILENAME, &given.count, "At most this many instructions of each thread",
     "N"},
    {"function", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.functions,
     "Only what runs inside NAME, callees included; may be repeated", "NAME"},
    {"kind", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.kinds, "Only these of fetch,read,write,prefetch,flush",
     "LIST"},
    {"watch", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.watches,
     "Only accesses to SYMBOL, 0xSTART+SIZE, heap:..., mark:... or args:...", "OBJECT"},
    {"no-stack", 0, 0, G_OPTION_ARG_NONE, &given.no_stack, "Only data accesses outside the stacks", NULL},
    {"shared", 0, 0, G_OPTION_ARG_NONE, &given.shared,
     "Only accesses to bytes that threads share, and one writes", NULL},
    G_OPTION_ENTRY_NULL,
};

static bool read_ids(const char *option, char **words, GArray **ids)
{
    if (!words)
        return true;
    *ids = g_array_new(false, false, sizeof(uint64_t));
    for (; *words; words++) {
        guint64 id = 0;
        if (!g_ascii_string_to_unsigned(g_strstrip(*words), 10, 0, G_MAXUINT64, &id, NULL)) {
            message_error("%s: '%s' is not a number; 'furrow info' lists them", option, *words);
            return false;
        }
        g_array_append_val(*ids, id);
    }
    return true;
}

static bool read_kinds(char **lists, unsigned *kinds)
{
    if (!lists)
        return true;
    g_autofree char *list = g_strjoinv(",", lists);
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    for (char **name = names; *name; name++) {
        int kind = 0;
        if (!options_choose("--kind", g_strstrip(*name), access_kind_names, &kind))
            return false;
        *kinds |= KIND_BIT(kind);
    }
    if (*kinds == 0)
        message_error("--kind: the list is empty; write it like read,write");
    return *kinds != 0;
}

static bool read_count(const char *text, uint64_t *count)
{
    if (!units_parse_count("--count", text, count))
        return false;
    if (text && *count == 0)
        message_error("--count 0 selects nothing; leave it out to read to the end");
    return !text || *count > 0;
}

static bool read_names(char **names)
{
    for (; names && *names; names++) {
        if (!*g_strstrip(*names)) {
            message_error("--function: the name is empty");
            return false;
        }
    }
    return true;
}

bool select_options_read(struct criteria *criteria)
{
    *criteria = (struct criteria){
        .exe_globs = g_steal_pointer(&given.exe_globs),
        .functions = g_steal_pointer(&given.functions),
        .watches = g_steal_pointer(&given.watches),
        .no_stack = given.no_stack,
        .shared = given.shared,
    };
    return read_ids("--pid", given.pids, &criteria->pids) && read_ids("--tid", given.tids, &criteria->tids) &&
           read_ids("--window", given.windows, &criteria->windows) && read_names(criteria->functions) &&
           units_parse_count("--from", given.from, &criteria->from) &&
           read_count(given.count, &criteria->count) && read_kinds(given.kinds, &criteria->kinds);
}

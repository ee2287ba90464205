/* selection.c: narrows the list of threads one criterion at a time, so that an error can name the criterion
 * that left nothing. */
#include "select/selection.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

enum { ALL_KINDS = KIND_BIT(ACCESS_KINDS) - 1, MAX_NAMES_LISTED = 8 };

const char *const access_kind_names[ACCESS_KINDS + 1] = {"fetch", "read", "write", "prefetch", "flush", NULL};

struct selection {
    struct trace *trace;
    GArray *threads; /* Of uint32_t. */
    struct row_range range;
    unsigned kinds;
    bool keeps_events;
    struct row_merge *merge;
};

/* Something that a thread can be picked by, as text. */
struct property {
    const char *option, *noun, *plural;
    char *(*of)(const struct trace_info *info, const struct thread *thread);
};

G_DEFINE_QUARK(furrow_selection_error, selection_error)

void criteria_clear(struct criteria *criteria)
{
    g_clear_pointer(&criteria->pids, g_array_unref);
    g_clear_pointer(&criteria->tids, g_array_unref);
    g_clear_pointer(&criteria->windows, g_array_unref);
    g_clear_pointer(&criteria->exe_globs, g_strfreev);
    g_clear_pointer(&criteria->functions, g_strfreev);
    g_clear_pointer(&criteria->watches, g_strfreev);
}

bool criteria_need_file(const struct criteria *criteria)
{
    return criteria->shared;
}

static char *pid_of(const struct trace_info *info, const struct thread *thread)
{
    return g_strdup_printf("%" PRId32, info->images[thread->start.image].start.pid);
}

static char *tid_of(G_GNUC_UNUSED const struct trace_info *info, const struct thread *thread)
{
    return g_strdup_printf("%" PRId32, thread->start.tid);
}

static char *exe_of(const struct trace_info *info, const struct thread *thread)
{
    return g_strdup(info->images[thread->start.image].start.exe);
}

static const struct property by_pid = {"--pid", "process", "processes", pid_of};
static const struct property by_tid = {"--tid", "thread", "threads", tid_of};
static const struct property by_exe = {"--exe", "program", "programs", exe_of};

/* A name such as "[" or "a[1]" is no use as a glob for itself, so equality counts too. */
static bool name_matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static bool path_matches(const char *glob, const char *path)
{
    const char *slash = strrchr(path, '/');
    return name_matches(glob, path) || (slash && name_matches(glob, slash + 1));
}

/* The first few distinct names. */
static char *list_names(const GPtrArray *names)
{
    GString *list = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++) {
        if (g_hash_table_add(seen, names->pdata[i]) && g_hash_table_size(seen) <= MAX_NAMES_LISTED)
            g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    }
    if (g_hash_table_size(seen) > MAX_NAMES_LISTED)
        g_string_append_printf(list, " and %u more", g_hash_table_size(seen) - MAX_NAMES_LISTED);
    if (names->len == 0)
        g_string_append(list, "none");
    return g_string_free(list, false);
}

/* Keeps the threads whose property matches one of `globs`; each glob must match some thread. */
static bool narrow(struct selection *selection, const struct property *property, char **globs, GError **error)
{
    if (!globs)
        return true;
    const struct trace_info *info = trace_info(selection->trace);
    uint32_t *threads = (uint32_t *)selection->threads->data;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < selection->threads->len; i++)
        g_ptr_array_add(names, property->of(info, &info->threads[threads[i]]));

    g_autofree bool *kept = g_new0(bool, names->len);
    for (char **glob = globs; *glob; glob++) {
        bool matched = false;
        for (guint i = 0; i < names->len; i++) {
            if (path_matches(*glob, names->pdata[i]))
                kept[i] = matched = true;
        }
        if (!matched) {
            g_autofree char *list = list_names(names);
            g_set_error(error, SELECTION_ERROR, SELECTION_ERROR_NO_MATCH,
                        "%s %s matches no %s; the %s %s are: %s", property->option, *glob, property->noun,
                        names->len < info->thread_count ? "selected" : "recorded", property->plural, list);
            return false;
        }
    }
    guint count = 0;
    for (guint i = 0; i < names->len; i++) {
        if (kept[i])
            threads[count++] = threads[i];
    }
    g_array_set_size(selection->threads, count);
    return true;
}

static bool narrow_by_number(struct selection *selection, const struct property *property,
                             const GArray *numbers, GError **error)
{
    if (!numbers)
        return true;
    g_auto(GStrv) names = g_new0(char *, numbers->len + 1);
    for (guint i = 0; i < numbers->len; i++)
        names[i] = g_strdup_printf("%" PRIu64, g_array_index(numbers, uint64_t, i));
    return narrow(selection, property, names, error);
}

/* Counts lost chunks too, as instruction numbers do. */
static uint64_t thread_length(const struct thread *thread)
{
    if (thread->chunk_count == 0)
        return 0;
    const struct chunk *last = &thread->chunks[thread->chunk_count - 1];
    return last->first_instruction + last->counts.instructions;
}

static bool check_stretch(const struct selection *selection, GError **error)
{
    const struct trace_info *info = trace_info(selection->trace);
    uint64_t longest = 0;
    for (guint i = 0; i < selection->threads->len; i++)
        longest = MAX(longest, thread_length(&info->threads[g_array_index(selection->threads, uint32_t, i)]));
    bool is_whole_trace = selection->range.from == 0 && selection->threads->len == info->thread_count;
    if (selection->range.from < longest || is_whole_trace)
        return true;
    if (longest == 0)
        g_set_error(error, SELECTION_ERROR, SELECTION_ERROR_NO_MATCH,
                    "no instruction of the selected threads was recorded; 'furrow info' shows which were");
    else
        g_set_error(error, SELECTION_ERROR, SELECTION_ERROR_NO_MATCH,
                    "--from %" PRIu64 " is past the end: the longest selected thread has %" PRIu64
                    " instructions, numbered from 0",
                    selection->range.from, longest);
    return false;
}

static bool choose_kinds(struct selection *selection, unsigned wanted, GError **error)
{
    static const struct {
        unsigned kinds;
        const char *lack;
    } details[] = {
        [DETAIL_FULL] = {ALL_KINDS, NULL},
        [DETAIL_FLOW] = {KIND_BIT(ACCESS_FETCH), "--detail flow, which keeps no data addresses"},
        [DETAIL_EVENTS] = {0, "--detail events, which keeps no instructions or addresses"},
    };
    enum detail detail = trace_info(selection->trace)->recording.detail;
    selection->kinds = wanted ? wanted : details[detail].kinds;
    selection->keeps_events = wanted == 0;
    unsigned missing = wanted & ~details[detail].kinds;
    if (missing)
        g_set_error(error, SELECTION_ERROR, SELECTION_ERROR_NO_DETAIL,
                    "--kind %s: this trace was recorded with %s; record again with --detail full",
                    access_kind_names[g_bit_nth_lsf(missing, -1)], details[detail].lack);
    return missing == 0;
}

struct selection *selection_new(struct trace *trace, const struct criteria *criteria, GError **error)
{
    struct selection *selection = g_new0(struct selection, 1);
    selection->trace = trace;
    selection->range.from = criteria->from;
    selection->range.count = criteria->count ? criteria->count : UINT64_MAX;
    selection->threads = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t thread = 0; thread < trace_info(trace)->thread_count; thread++)
        g_array_append_val(selection->threads, thread);

    if (choose_kinds(selection, criteria->kinds, error) &&
        narrow(selection, &by_exe, criteria->exe_globs, error) &&
        narrow_by_number(selection, &by_pid, criteria->pids, error) &&
        narrow_by_number(selection, &by_tid, criteria->tids, error) && check_stretch(selection, error))
        return selection;
    selection_free(selection);
    return NULL;
}

void selection_free(struct selection *selection)
{
    if (!selection)
        return;
    row_merge_free(selection->merge);
    g_array_unref(selection->threads);
    g_free(selection);
}

struct trace *selection_trace(const struct selection *selection)
{
    return selection->trace;
}

bool selection_finish(struct selection *selection, GError **error)
{
    return check_stretch(selection, error);
}

const uint32_t *selection_threads(const struct selection *selection, size_t *count)
{
    *count = selection->threads->len;
    return (const uint32_t *)selection->threads->data;
}

unsigned selection_kinds(const struct selection *selection)
{
    return selection->kinds;
}

bool selection_keeps(const struct selection *selection, const struct row *row)
{
    return row->event ? selection->keeps_events : (selection->kinds & KIND_BIT(row->kind)) != 0;
}

void selection_start(struct selection *selection, bool events)
{
    row_merge_free(selection->merge);
    selection->range.events = events;
    selection->merge = row_merge_new(selection->trace, (const uint32_t *)selection->threads->data,
                                     selection->threads->len, &selection->range);
}

const struct row *selection_next(struct selection *selection)
{
    const struct row *row;
    do
        row = row_merge_next(selection->merge);
    while (row && !selection_keeps(selection, row));
    return row;
}

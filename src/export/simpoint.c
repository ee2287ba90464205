/* simpoint.c: SimPoint's input (.bb) and output (.simpoints and .weights), for each thread. */
#include <inttypes.h>
#include <stdio.h>

#include "analysis/phases/phases.h"
#include "base/intern.h"
#include "export/formats.h"

enum { SIMPOINT_LINE_BYTES = 1048575 }; /* It cannot read a line of this length. */

struct vector_files {
    const struct export_job *job;
    GHashTable *open; /* By thread. */
    GString *line;
    bool has_long_line;
    GError *error; /* The first, of any of the files. */
};

static char *file_name(const struct export_job *job, uint32_t thread, const char *ending)
{
    g_autofree char *stem = export_name(job, (struct export_stream){.thread = thread});
    return export_simpoint_name(stem, ending);
}

static bool names_are_distinct(const struct export_job *job, GError **error)
{
    if (strcmp(job->pattern, "-") == 0)
        return error_set(error, ERROR_ARGUMENT,
                         "--format simpoint writes NAME.bb, NAME.simpoints and NAME.weights; give -o NAME");
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t count;
    const uint32_t *threads = selection_threads(job->selection, &count);
    for (size_t i = 0; i < count; i++) {
        if (trace_info(selection_trace(job->selection))->threads[threads[i]].counts.instructions &&
            !g_hash_table_add(names, file_name(job, threads[i], "")))
            return error_set(
                error, ERROR_ARGUMENT,
                "-o %s: SimPoint's files are of one thread, and several are selected; choose one with "
                "--tid or --exe, or put %%e and %%t in the name",
                job->pattern);
    }
    return true;
}

static void write_vector(void *context, const struct item_vector *vector)
{
    struct vector_files *files = context;
    const struct export_host *host = files->job->host;
    void *key = GUINT_TO_POINTER(vector->thread), *file = g_hash_table_lookup(files->open, key);
    if (!file && !files->error) {
        char *name = file_name(files->job, vector->thread, ".bb");
        file = export_open(host, intern_string(name), &files->error); /* The file borrows its name. */
        g_free(name);
    }
    if (!file)
        return;
    g_string_assign(files->line, "T");
    for (const struct item_count *count = vector->counts; count < vector->counts + vector->count; count++) {
        char pair[48];
        g_string_append_len(
            files->line, pair,
            snprintf(pair, sizeof pair, ":%" PRIu32 ":%" PRIu64 " ", count->item + 1, count->instructions));
    }
    files->line->str[files->line->len - 1] = '\n';
    files->has_long_line |= files->line->len >= SIMPOINT_LINE_BYTES;
    host->write(file, files->line->str, files->line->len);
    g_hash_table_insert(files->open, key, file);
}

static gboolean close_vectors(G_GNUC_UNUSED void *thread, void *file, void *context)
{
    struct vector_files *files = context;
    export_close(files->job->host, file, export_first_error(&files->error));
    return true;
}

static bool save_phases(const struct export_job *job, const struct intervals *intervals, size_t first,
                        size_t count, GError **error)
{
    g_autofree struct phases *phases = phases_find(
        intervals, first, count, job->options.max_phases ? job->options.max_phases : USUAL_MAX_PHASES);
    g_autoptr(GString) points = g_string_new(NULL);
    g_autoptr(GString) weights = g_string_new(NULL);
    for (uint32_t id = 0; id < phases->count; id++) {
        g_string_append_printf(points, "%zu %" PRIu32 "\n", phases->all[id].representative, id);
        g_string_append_printf(weights, "%.10g %" PRIu32 "\n", phase_weight(phases, id), id);
    }
    g_autofree char *points_name = file_name(job, phases->intervals[0].thread, ".simpoints");
    g_autofree char *weights_name = file_name(job, phases->intervals[0].thread, ".weights");
    return export_save(job, points_name, points, error) && export_save(job, weights_name, weights, error);
}

bool export_simpoint(const struct export_job *job, GError **error)
{
    if (!names_are_distinct(job, error))
        return false;
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    struct vector_files files = {.job = job, .open = open, .line = line};
    struct interval_options options = {job->options.interval, .on_vector = write_vector, .context = &files};
    if (!options.length)
        options.length = intervals_usual_length(job->selection, job->criteria);
    g_autoptr(GError) read_error = NULL;
    struct intervals *intervals = intervals_read(job->selection, &options, &read_error);
    g_hash_table_foreach_remove(open, close_vectors, &files);
    g_autoptr(GError) write_error = files.error;
    const GError *failure = write_error ? write_error : read_error;
    bool saved = export_end_reading(job, error) &&
                 (!failure || error_set(error, failure->code, "%s", failure->message));
    for (size_t first = 0, end = 0; saved && first < intervals->count; first = end) {
        while (end < intervals->count && intervals->all[end].thread == intervals->all[first].thread)
            end++;
        saved = save_phases(job, intervals, first, end - first, error);
    }
    if (saved && files.has_long_line)
        job->host->warning(
            "some intervals have too many blocks for SimPoint 3.2 to read; choose a shorter --interval");
    if (saved)
        job->host->note("the interval is %" PRIu64
                        " instructions; the files do not say so. Give SimPoint -fixedLength off, or it "
                        "weighs a short last interval like the others",
                        options.length);
    intervals_free(intervals);
    return saved;
}

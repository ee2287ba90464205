#include "export/job/job.h"

#include <string.h>

const char *export_pattern_flaw(const char *pattern)
{
    for (const char *at = strchr(pattern, '%'); at; at = strchr(at + 2, '%')) {
        if (!at[1] || !strchr("petw%", at[1]))
            return at;
    }
    return NULL;
}

char *export_name(const struct export_job *job, struct export_stream stream)
{
    const struct trace_info *info = trace_info(selection_trace(job->selection));
    const struct thread_start *thread = &info->threads[stream.thread].start;
    const struct image_start *image = &info->images[thread->image].start;
    const char *program = stream.program ? stream.program : image->exe, *slash = strrchr(program, '/');
    GString *name = g_string_new(NULL);
    for (const char *at = job->pattern; *at; at++) {
        switch (*at == '%' ? *++at : 0) {
        case 'p':
            g_string_append_printf(name, "%d", image->pid);
            break;
        case 'e':
            g_string_append(name, slash ? slash + 1 : program);
            break;
        case 't':
            g_string_append_printf(name, "%d", thread->tid);
            break;
        case 'w':
            g_string_append_printf(name, "%u", stream.window);
            break;
        default:
            g_string_append_c(name, *at);
        }
    }
    return g_string_free(name, false);
}

char *export_simpoint_name(const char *name, const char *ending)
{
    g_autofree char *stem =
        g_strndup(name, strlen(name) - (g_str_has_suffix(name, ".bb") ? strlen(".bb") : 0));
    return g_strconcat(stem, g_file_test(stem, G_FILE_TEST_IS_DIR) ? "/simpoint" : "", ending, NULL);
}

bool export_end_reading(const struct export_job *job, GError **error)
{
    return job->host->end_reading(job->host->context) ||
           error_set(error, ERROR_NO_MATCH, "reading gave no result to export");
}

void *export_open(const struct export_host *host, const char *name, GError **error)
{
    void *file = host->open(host->context, name);
    if (!file)
        error_set(error, ERROR_FILE, "cannot create %s", name);
    return file;
}

bool export_close(const struct export_host *host, void *file, GError **error)
{
    return host->close(file) || error_set(error, ERROR_FILE, "cannot write a file of the export");
}

bool export_save(const struct export_job *job, const char *name, const GString *contents, GError **error)
{
    void *file = export_open(job->host, name, error);
    if (!file)
        return false;
    job->host->write(file, contents->str, contents->len);
    return export_close(job->host, file, error);
}

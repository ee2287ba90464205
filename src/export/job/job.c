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

bool export_save(const struct export_job *job, const char *name, const GString *contents)
{
    void *file = job->host->open(job->host->context, name);
    if (!file)
        return false;
    job->host->write(file, contents->str, contents->len);
    return job->host->close(file);
}

/* job.h: what an export format is given, and how it names and writes its files. Use a job from one thread at
 * a time.
 *
 * A format reads job->selection and calls export_end_reading. It gets a name for each stream that it has, and
 * opens, writes and closes a file of that name; one that can wait opens nothing before it has a result. */
#ifndef FURROW_EXPORT_JOB_JOB_H
#define FURROW_EXPORT_JOB_JOB_H

#include "analysis/cache/common/config.h"
#include "base/error.h"
#include "select/selection.h"

/* Each format takes only some of the options. */
enum export_option {
    EXPORT_MODULES = 1,
    EXPORT_PHASES = 2,
    EXPORT_SIMPOINTS = 4,
    EXPORT_CACHES = 8,
    EXPORT_CLOCK = 16
};

struct export_options {
    char **module_globs;
    uint64_t interval; /* This and the next are 0 for the usual. */
    unsigned max_phases;
    uint64_t ipc; /* Instructions in a memory clock; 0 for the usual. */
    bool simpoints, has_simpoint_warmup;
    uint64_t simpoint_warmup, warm_first;
    struct cache_config hierarchy;
};

/* What the caller does for a format. Only the host knows why one of its functions failed, so the error that a
 * format returns then names only the step. */
struct export_host {
    bool (*end_reading)(void *context);
    void *(*open)(void *context, const char *name); /* "-" is standard output. NULL on failure. */
    bool (*write)(void *file, const char *bytes, size_t size_bytes); /* False if no more can be written. */
    bool (*close)(void *file);

    void (*warning)(const char *format, ...) G_GNUC_PRINTF(1, 2);
    void (*note)(const char *format, ...) G_GNUC_PRINTF(1, 2);
    void *context;
};

struct export_job {
    struct selection *selection;
    const struct criteria *criteria;
    const char *pattern; /* Of -o. */
    struct export_options options;
    const struct export_host *host;
    const struct export_format *format;
};

struct export_format {
    const char *name, *summary;
    bool (*write)(const struct export_job *job, GError **error);
    enum detail detail;                /* What it needs of a trace. */
    unsigned options;                  /* Of enum export_option. */
    bool needs_file;                   /* It reads twice, so a live trace will not do. */
    const struct simulator *simulator; /* For export_simulator. */
};

struct export_stream {
    uint32_t thread, window;
    const char *program; /* A path to take for %e instead of the thread's program; or NULL. */
};

/* The first % in `pattern` that is not one of %p, %e, %t, %w and %%; NULL if there is none. */
const char *export_pattern_flaw(const char *pattern);
/* The caller frees it. Streams may get one name: a format then merges them, or refuses. */
char *export_name(const struct export_job *job, struct export_stream stream);
/* That of one of --format simpoint's files, from what export_name gave. The caller frees it. */
char *export_simpoint_name(const char *name, const char *ending);

/* Fails if the recording or the selection turns out to have failed; then there is no result. */
bool export_end_reading(const struct export_job *job, GError **error);
/* `name` must outlive the file. */
void *export_open(const struct export_host *host, const char *name, GError **error);
bool export_close(const struct export_host *host, void *file, GError **error);
/* Writes a whole file. */
bool export_save(const struct export_job *job, const char *name, const GString *contents, GError **error);

/* For work that goes on after a failure, such as closing files: where to put an error so that the first
 * stays. */
static inline GError **export_first_error(GError **first)
{
    return *first ? NULL : first;
}

#endif

/* name_files.h: finds the perf map and the jitdump of one process, and keeps up with them. A file counts only
 * if it is regular, is the process's own or that of furrow's user, and was written by this process. */
#ifndef FURROW_RECORD_CODE_GENERATED_NAME_FILES_H
#define FURROW_RECORD_CODE_GENERATED_NAME_FILES_H

#include "record/code/generated/jitdump.h"
#include "record/code/generated/perf_map.h"
#include "record/watch/code_watch.h"

struct named_process {
    pid_t pid;
    uint32_t image;
    bool is_foreign; /* It has another id in its own namespace. */
    bool has_run;    /* So it may have written files already. */
};

/* In order of preference. */
enum { NAMES_JITDUMP, NAMES_PERF_MAP, NAME_FILES };

struct name_file {
    char *path; /* As the process calls it. NULL until the file is found. */
    int fd;
    uint64_t key;
    struct code_file *hold; /* So that writes to it are reported. */
    struct function_table *functions;
};

struct name_files {
    struct name_file all[NAME_FILES];
    struct clock_pair start;

    /* The rest is private. */
    struct named_process process;
    struct code_watch *watch;
    pid_t own_pid;
    long user;
    int64_t start_unix_ms;
    int folder_fd;
    struct perf_map map;
    struct jitdump *dump;
};

/* Call it before the process runs, unless it `has_run`. */
void name_files_init(struct name_files *files, const struct named_process *process, struct code_watch *watch);
void name_files_clear(struct name_files *files);

bool name_files_have_map(const struct name_files *files); /* A quick look, which may be wrong in saying so. */
/* A runtime shows its jitdump by mapping it. */
void name_files_find_dump(struct name_files *files, const struct areas *areas);
/* Reads what is new, and returns the time. The first call must come while the process lives. */
uint64_t name_files_read(struct name_files *files, bool has_ended);

#endif

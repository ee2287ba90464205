/* output_file.h: creates the trace file without losing an earlier one. */
#ifndef FURROW_RECORD_OUTPUT_FILE_H
#define FURROW_RECORD_OUTPUT_FILE_H

#include <stdbool.h>
#include <sys/types.h>

struct output_file {
    char *path;
    int fd;
    char *real_path; /* Of a regular file that was created; otherwise NULL. */
    char *earlier;   /* Where the file that had its name waits, or NULL. */
};

/* `pattern` is as in record_options. On failure *problem is a line that the caller frees. */
bool output_file_create(struct output_file *file, const char *pattern, pid_t pid, const char *exe,
                        char **problem);

/* The recording has started, and the earlier file becomes FILE.old; or it has not, and all is as it was. */
void output_file_settle(struct output_file *file, bool started);

#endif

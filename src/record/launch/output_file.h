/* output_file.h: the trace's file. It has its name from the start, so that a recording which is killed leaves
 * an incomplete trace. The rules of output/destination.h say what it may take the place of. */
#ifndef FURROW_RECORD_LAUNCH_OUTPUT_FILE_H
#define FURROW_RECORD_LAUNCH_OUTPUT_FILE_H

#include "output/destination.h"
#include "record/launch/record.h"

struct trace_output {
    struct destination destination;
    int fd;

    /* What output_file_settle needs to undo the creation. */
    char *old_path;   /* Where the earlier trace went, or NULL. */
    int displaced_fd; /* The file that was there, or the empty one that had the trace's name; or -1. */
};

/* `pattern` is as in record_options. On success the caller closes `fd` and clears the destination. */
bool output_file_create(struct trace_output *file, const char *pattern, pid_t pid, const char *exe,
                        GError **error);

/* The recording has started, and the earlier trace stays FILE.old; or it has not, and all is as it was. */
void output_file_settle(struct trace_output *file, bool started);

/* Once `size_bytes` have been written to the regular file that `fd` has open, sees to it that it has its
 * name, whatever the program has done. Returns the name to give the user. */
const char *output_file_deliver(const struct destination *destination, int fd, uint64_t size_bytes,
                                const struct record_listener *listener, GError **error);
/* For when the program has ended, which may be long after. By then the user may have removed the trace on
 * purpose. */
void output_file_warn_if_gone(const struct destination *destination, const struct record_listener *listener);

#endif

/* interpreter.h: finds the program that the kernel runs in a file's place: that of a rule of binfmt_misc, or
 * that of a #! line. Thread safe. */
#ifndef FURROW_RECORD_OS_INTERPRETER_H
#define FURROW_RECORD_OS_INTERPRETER_H

#include <stdbool.h>
#include <sys/types.h>

struct interpreter {
    char *name;             /* NULL if there is none. The caller frees it. */
    bool keeps_credentials; /* They come from the file, and not from the interpreter. */
};

/* `name` is what the thread calls the file, and `path` leads to it from here. False if it cannot be read. */
bool interpreter_find(pid_t tid, const char *name, const char *path, struct interpreter *out);

#endif

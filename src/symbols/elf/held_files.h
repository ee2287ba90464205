/* held_files.h: when a verb runs a command itself, the supervisor passes it the files of the programs that
 * run, so that it can read them although the command deletes or replaces them. They stay open until the
 * process ends. Thread safe. */
#ifndef FURROW_SYMBOLS_ELF_HELD_FILES_H
#define FURROW_SYMBOLS_ELF_HELD_FILES_H

#include "model/model.h"

/* The reader calls the first before it forks the supervisor, and the second after, which starts a thread. */
void held_files_prepare(void);
void held_files_receive(void);

/* For the supervisor: the socket that it must keep open, or -1 if no reader waits for files. */
int held_files_socket(void);
void held_files_send(const struct module *module, int fd); /* The descriptor stays the caller's. */

/* A descriptor that the caller owns and reads only with pread, or -1. The file may have been overwritten. */
int held_files_open(const struct module *module);

#endif

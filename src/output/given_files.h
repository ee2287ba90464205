/* given_files.h: the files that this run of furrow was given, which no output may replace, whatever they
 * hold. A file is known under all its names. Add them before any thread has started. */
#ifndef FURROW_OUTPUT_GIVEN_FILES_H
#define FURROW_OUTPUT_GIVEN_FILES_H

/* `role` must last, and completes "PATH is ...". Does nothing unless `path` is a regular file. */
void given_files_add(const char *path, const char *role);
/* The program, and whatever its arguments name: as a whole, as in --in=FILE, or as a word of `sh -c`. */
void given_files_add_command(char *const *command);
/* Those that the shell has opened for furrow and the command, such as standard input. */
void given_files_add_descriptors(void);

/* NULL if the file was not given. `path` is as path_resolve returns it, and need not exist. */
const char *given_files_role(const char *path);

#endif

/* source_files.h: merges what binaries say of source files. Use it from one thread at a time. */
#ifndef FURROW_ANALYSIS_COVERAGE_SOURCE_FILES_H
#define FURROW_ANALYSIS_COVERAGE_SOURCE_FILES_H

#include "analysis/coverage/coverage.h"

struct source_files;
struct source_file;

struct source_files *source_files_new(const struct coverage_choice *choice);
void source_files_free(struct source_files *files);

/* `path` is interned. NULL if it is NULL, or if the choice leaves the file out. */
struct source_file *source_files_get(struct source_files *files, const char *path, int64_t built_unix_s);
/* Every path that was asked for, kept or not. Free the list, and not the paths. */
GList *source_files_paths(const struct source_files *files);
/* Appends a `struct covered_file` for each file that has lines. They belong to `files`. */
void source_files_finish(struct source_files *files, GPtrArray *out);

/* Counts add up: those of one line, of branches with one key, and of functions with one name and line. */
void source_file_add_line(struct source_file *file, struct covered_line line);
void source_file_add_branch(struct source_file *file, uint64_t key, struct covered_branch branch);
/* `better_name`, unless NULL, is shown in place of the function's. Both are copied. */
void source_file_add_function(struct source_file *file, struct covered_function function,
                              const char *better_name);

#endif

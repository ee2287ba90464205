/* kind.h: tells whether a file is a result of furrow's, and of which kind.
 *
 * A file that furrow wrote has a label in an extended attribute, which holds until the file changes. Any
 * other is judged by how it starts: a shell may have redirected a result into it, or it was copied, or its
 * file system has no such attributes. */
#ifndef FURROW_OUTPUT_KIND_H
#define FURROW_OUTPUT_KIND_H

enum file_kind {
    FILE_TEXT, /* What verbs print: text, CSV, JSON, lcov and callgrind. */
    FILE_PAGE,
    FILE_PLOT,
    FILE_EXPORT,
    FILE_BASELINE,
    FILE_PACKED_TRACE,
    FILE_TRACE,
    FILE_EMPTY,
    FILE_NUMBERS, /* Without a label, some exports cannot be told from other tables of numbers. */
    FILE_FOREIGN, /* Or unreadable. */
};

/* `path` is a regular file. */
enum file_kind file_kind_of(const char *path);
const char *file_kind_noun(enum file_kind kind); /* "a baseline" */

/* Call it once the file is whole. */
void file_kind_label(const char *path, enum file_kind kind);

/* A table from an SQL query has no fixed start. From now on a file is FILE_TEXT if `text` has every word of
 * its first line. */
void file_kind_allow_titles(const char *text);

#endif

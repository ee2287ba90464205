/* lines.h: turns a binary's instruction counts into those of source lines, branches and functions. */
#ifndef FURROW_ANALYSIS_COVERAGE_LINES_H
#define FURROW_ANALYSIS_COVERAGE_LINES_H

#include "analysis/coverage/binary.h"
#include "analysis/coverage/source_files.h"

enum lines_found {
    LINES_NONE,
    LINES_ONLY_FOREIGN, /* A program has lines only from the libraries that are linked into it. */
    LINES_BUT_FOR_MAIN,
    LINES_FOUND,
};

enum lines_found lines_cover(const struct binary *binary, const struct module_file *file, bool with_branches,
                             struct source_files *out);

#endif

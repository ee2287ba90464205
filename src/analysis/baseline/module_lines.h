/* module_lines.h: the source lines of a module that a baseline lists. As in coverage, those of libraries that
 * are compiled into the user's program are left out, and so are those of folded code. Use it from one thread
 * at a time. */
#ifndef FURROW_ANALYSIS_BASELINE_MODULE_LINES_H
#define FURROW_ANALYSIS_BASELINE_MODULE_LINES_H

#include "symbols/sources.h"

struct module_lines;

/* The trace and the sources must outlive it. It reads every line table. */
struct module_lines *module_lines_new(struct trace *trace, struct sources *sources, uint32_t module);
void module_lines_free(struct module_lines *lines); /* Accepts NULL. */

uint64_t module_lines_count(const struct module_lines *lines);
struct source_line module_lines_at(const struct module_lines *lines, uint64_t address);

#endif

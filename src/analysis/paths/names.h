/* names.h: the functions, modules and source lines of blocks and paths, for both text and JSON. */
#ifndef FURROW_ANALYSIS_PATHS_NAMES_H
#define FURROW_ANALYSIS_PATHS_NAMES_H

#include "analysis/paths/paths_analysis.h"

struct block_note {
    struct code_name name;
    GArray *parts; /* Of struct function_part. */
    GArray *lines; /* Of struct source_line, each once. */
    char *json;    /* Made when first printed. */
};

/* What a path crosses, each once and in order of appearance. */
struct crossings {
    GPtrArray *functions, *modules;
    GArray *lines;
};

struct block_note *paths_block_note(struct paths_answer *answer, uint32_t id);
void block_note_free(gpointer pointer); /* Accepts NULL. */
struct crossings paths_crossings(struct paths_answer *answer, const struct path *path);
void crossings_clear(struct crossings *crossings);

#endif

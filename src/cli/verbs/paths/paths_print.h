/* paths_print.h: the results of `furrow paths`, as text or as JSON. */
#ifndef FURROW_CLI_VERBS_PATHS_PATHS_PRINT_H
#define FURROW_CLI_VERBS_PATHS_PATHS_PRINT_H

#include "analysis/flow/path_profile.h"
#include "analysis/support/places.h"
#include "cli/input/input.h"
#include "cli/print/output.h"

enum paths_view { VIEW_PROFILE, VIEW_SEQUENCE, VIEW_ISOMETRIC, VIEW_STRATA };

struct paths_result {
    enum paths_view view;
    bool disassemble;
    const struct input *input;
    const struct path_profile *profile;
    struct places *places;
    struct output *output;

    uint64_t passes_printed;
    size_t distinct;   /* Paths, or groups of rotations. */
    GArray *paths;     /* Of struct ranked_path: those to show. */
    GArray *strata;    /* The same, or NULL. */
    GPtrArray *blocks; /* Of struct block_note, by id; filled as they are shown. */
};

struct block_note {
    struct code_name name;
    GArray *lines; /* Of struct source_line, each once. */
    char *json;    /* Made when first printed. */
};

/* What a path crosses, each once and in order of appearance. */
struct crossings {
    GPtrArray *functions, *modules;
    GArray *lines;
};

struct block_note *paths_block_note(struct paths_result *result, uint32_t id);
void block_note_free(gpointer pointer); /* Accepts NULL. */
struct crossings paths_crossings(struct paths_result *result, const struct path *path);
void crossings_clear(struct crossings *crossings);

/* With --sequence, every pass is printed first. */
void paths_text_pass(struct paths_result *result, const struct path_pass *pass);
void paths_text(struct paths_result *result);
void paths_json_pass(struct paths_result *result, const struct path_pass *pass);
void paths_json(struct paths_result *result);

#endif

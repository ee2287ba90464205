/* paths_analysis.h: the ranking of paths, of cycles or of strata as an analysis; and the sequence of all
 * passes. */
#ifndef FURROW_ANALYSIS_PATHS_PATHS_ANALYSIS_H
#define FURROW_ANALYSIS_PATHS_PATHS_ANALYSIS_H

#include "analysis/flow/path_profile.h"
#include "analysis/interface/analysis.h"
#include "analysis/support/places.h"

enum paths_view { VIEW_PROFILE, VIEW_SEQUENCE, VIEW_ISOMETRIC, VIEW_STRATA };
enum { PATHS_USUAL_TOP = 10 };

/* Gets the sequence while the trace is read, since it is far too large to keep. */
struct pass_sink {
    void (*take)(void *context, const struct path_pass *pass); /* Repeats in a row come as one pass. */
    bool (*wants_more)(void *context);
    void *context;
};

struct paths_settings {
    enum paths_view view;
    uint64_t top; /* How many to show; 0 for all. */
    bool disassemble;
    struct pass_sink sink; /* For VIEW_SEQUENCE. */
};

struct paths_answer {
    enum paths_view view;
    bool disassemble;
    bool was_stopped; /* By the sink, so the profile is of a part of the selection. */
    struct trace *trace;
    struct path_profile *profile;
    size_t distinct; /* Paths, or groups of rotations. */
    GArray *paths;   /* Of struct ranked_path: those to show. */
    GArray *strata;  /* The same, or NULL. */

    struct places *places;
    struct listing *listing;
    GPtrArray *blocks;            /* Of struct block_note, by id; filled as they are shown. */
    uint64_t listed_instructions; /* Of the entries of a JSON list so far. */
};

/* Ranks a finished profile, which is borrowed. */
void paths_answer_init(struct paths_answer *answer, struct trace *trace, struct path_profile *profile,
                       const struct paths_settings *settings);
void paths_answer_clear(struct paths_answer *answer);

/* Writes a pass as JSON at `at`, in under 200 bytes, and returns the end. The first opens the object, and the
 * document of paths_json closes it. */
char *paths_json_pass(char *at, const struct trace *trace, const struct path_pass *pass, bool is_first);

extern const struct analysis paths_analysis;

struct json_document paths_json(void *answer);

#endif

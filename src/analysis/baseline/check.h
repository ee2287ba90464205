/* check.h: compares a run with a baseline, and collects its deviations. Use a check from one thread at a
 * time. */
#ifndef FURROW_ANALYSIS_BASELINE_CHECK_H
#define FURROW_ANALYSIS_BASELINE_CHECK_H

#include "analysis/baseline/observer.h"
#include "analysis/support/places.h"
#include "json/document.h"

struct check;

struct check_settings {
    enum novelty level; /* The last that counts. */
    /* If not NULL, it is called at the first deviation to end the program, and nothing after that is
     * compared. */
    void (*kill)(void *context);
    /* Called whenever there may be more deviations. False stops the check. */
    bool (*progress)(void *context, const struct check *check);
    void *context;
};

struct check {
    struct check_settings settings;
    struct baseline *baseline;
    const struct trace *trace;
    struct places *places;
    guint learned_modules; /* The baseline's later modules were added by this run. */

    GArray *deviations;        /* Of struct deviation: those that count. */
    uint64_t found[NOVELTIES]; /* Whether they count or not. */
    struct run_summary summary;
    uint64_t thread_end; /* After a kill: how far the thread that deviated first had got. Otherwise 0. */
};

/* Adds what is new to `baseline`. That and the trace must outlive the check. */
void check_run(struct check *check, struct baseline *baseline, struct selection *selection,
               const struct check_settings *settings);
void check_clear(struct check *check);

uint64_t check_instructions_until_killed(const struct check *check);
/* Whether a module that this run added has the name of one that was learned. */
bool check_is_other_build(const struct check *check, const struct known_module *module);
/* `was_killed` tells whether the kill came before the program's own end. */
struct json_document check_json(const struct check *check, bool was_killed);

#endif

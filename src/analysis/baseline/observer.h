/* observer.h: compares a run with a baseline, and adds what is new to the baseline, so that it is reported
 * only once. Learning and checking differ only in what the caller does about it. Use an observer from one
 * thread at a time.
 *
 * Trusted code is a black box: the edges into it and out of it are compared, and its indirect calls, but not
 * the rest of its flow. Paths leave out its blocks, and those of generated code. */
#ifndef FURROW_ANALYSIS_BASELINE_OBSERVER_H
#define FURROW_ANALYSIS_BASELINE_OBSERVER_H

#include "analysis/baseline/baseline.h"
#include "analysis/flow/tracks.h"

/* A check stops following paths after this many new ones, so that it can go on for ever. */
enum { CHECK_MAX_NEW_PATHS = 100000 };

/* A deviation that follows from an earlier one is left out: the rest of a function's new code, the edges into
 * and out of new code, and a path through any new code or edge. Modules are the trace's. */
struct deviation {
    enum novelty level;
    uint32_t thread;
    uint64_t instr;
    struct code_address at; /* For a path, the block at which it parts from all known ones. */
    bool has_from, by_signal;
    struct code_address from; /* The instruction before. */
};

struct observer_options {
    /* NULL for learning, which also notes the functions and lines. */
    void (*on_deviation)(void *context, const struct deviation *deviation);
    void *context;
};

struct observer;

struct observer *observer_new(struct baseline *baseline, struct trace *trace,
                              const struct observer_options *options);
/* The scan needs TRACKS_SCAN_REQUEST. All new code and edges in the batch are reported before this returns; a
 * path is when it ends. */
void observer_add(struct observer *observer, const struct batch *batch);
/* Frees the observer. The summary has no name. */
struct run_summary observer_finish(struct observer *observer);

#endif

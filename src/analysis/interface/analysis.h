/* analysis.h: what every analysis offers. Its folder defines `const struct analysis NAME_analysis`, and
 * analysis/table lists it. An analysis prints nothing: it returns an *answer*, a structure that its
 * NAME_analysis.h describes.
 *
 *     void *answer = analysis->run(&input, NULL, &error);
 *     json_object *object = json_document_object(analysis->to_json(answer), NULL);
 *     analysis->free(answer);
 *
 * Use an answer from one thread at a time. */
#ifndef FURROW_ANALYSIS_INTERFACE_ANALYSIS_H
#define FURROW_ANALYSIS_INTERFACE_ANALYSIS_H

#include "base/error.h"
#include "select/selection.h"
#include "json/document.h"

/* All that it points to must outlive the answer. */
struct analysis_input {
    struct selection *selection;
    const struct criteria *criteria; /* Those of the selection. */
    const char *path;                /* The trace's file, as the user named it; NULL if it is not kept. */
};

struct analysis {
    const char *name;   /* That of its verb. */
    enum detail detail; /* What a trace must have been recorded with. */
    bool takes_less;    /* A trace with less detail will do. */
    bool needs_file;    /* With its default settings it reads twice, or seeks, so a live trace will not do. */
    bool only_instructions; /* It does not look at data accesses, so they cannot be selected. */

    /* `settings` is the analysis's own structure, or NULL for the defaults; it must outlive the answer.
     * ERROR_NO_MATCH means that all of the selection was read, and held nothing to report. */
    void *(*run)(const struct analysis_input *input, const void *settings, GError **error);
    /* What the verb prints under --json. The answer must outlive the document. */
    struct json_document (*to_json)(void *answer);
    void (*free)(void *answer);
};

/* For a model of memory: fails if it counted no access, and says why. `condition` is what else an access must
 * do to be counted, besides passing the selection. */
bool analysis_has_accesses(uint64_t accesses, uint64_t instructions, uint64_t warmup_instructions,
                           const char *condition, GError **error);

#endif

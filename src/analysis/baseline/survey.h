/* survey.h: enters the code of a trace's blocks in a baseline. It is the observer's part that knows modules
 * and symbols. */
#ifndef FURROW_ANALYSIS_BASELINE_SURVEY_H
#define FURROW_ANALYSIS_BASELINE_SURVEY_H

#include "analysis/baseline/baseline.h"
#include "analysis/flow/basic_blocks.h"

struct surveyed_block {
    struct code_address start, last; /* With the baseline's module. */
    bool trusted;
    uint32_t new_instructions;
    uint32_t first_new, first_new_offset; /* In instructions and in bytes. */
};

struct block_survey;

/* With `describes`, new code's functions and lines are entered too. */
struct block_survey *survey_new(struct baseline *baseline, struct trace *trace, bool describes);
void survey_free(struct block_survey *survey);

struct surveyed_block survey_block(struct block_survey *survey, const struct basic_block *block);
/* Code without symbols counts as one function a module. */
bool survey_same_function(struct block_survey *survey, struct code_address first, struct code_address second);

#endif

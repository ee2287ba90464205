#include "analysis/coverage/coverage_analysis.h"

#include <inttypes.h>

#include "symbols/elf/source_names.h"

char *coverage_function_name(const struct covered_function *function)
{
    if (function->line)
        return name_of_function(function->name, function->dialect);
    return function->name ? name_demangle(function->name) : g_strdup_printf("0x%" PRIx64, function->address);
}

static void free_answer(void *pointer)
{
    struct coverage_answer *answer = pointer;
    coverage_free(answer->coverage);
    g_free(answer);
}

static void *run(const struct analysis_input *input, const void *settings, GError **error)
{
    static const struct coverage_choice defaults;
    struct coverage_answer *answer = g_new(struct coverage_answer, 1);
    answer->coverage = coverage_new(settings ? settings : &defaults);
    coverage_add(answer->coverage, input->selection, input->criteria);
    answer->report = coverage_finish(answer->coverage, error);
    if (answer->report)
        return answer;
    free_answer(answer);
    return NULL;
}

const struct analysis coverage_analysis = {
    .name = "coverage",
    .detail = DETAIL_FLOW,
    .run = run,
    .to_json = coverage_json,
    .free = free_answer,
};

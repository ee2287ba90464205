#include "analysis/races/races_analysis.h"

#include "trace/read/loss.h"

static void *run(const struct analysis_input *input, const void *settings, GError **error)
{
    struct race_settings own = settings ? *(const struct race_settings *)settings : (struct race_settings){0};
    own.criteria = input->criteria;
    struct races *races = races_find(input->selection, &own, error);
    if (races) /* Damage in a part that was not read may hide a race too. */
        trace_find_damage(selection_trace(input->selection));
    return races;
}

static void free_answer(void *answer)
{
    races_free(answer);
}

const struct analysis races_analysis = {
    .name = "races",
    .detail = DETAIL_FULL,
    .run = run,
    .to_json = races_json,
    .free = free_answer,
};

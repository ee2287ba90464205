#include "analysis/verify/verify_analysis.h"

static void *run(const struct analysis_input *input, G_GNUC_UNUSED const void *settings,
                 G_GNUC_UNUSED GError **error)
{
    struct verification *result = g_new(struct verification, 1);
    trace_verify(selection_trace(input->selection), 0, result);
    return result;
}

struct json_document verify_json(void *answer)
{
    const struct verification *result = answer;
    json_object *root = json_object_new_object();
    json_add_flag(root, "ok", result->problems->len == 0);
    json_object *problems = json_add_array(root, "problems");
    for (guint i = 0; i < result->problems->len; i++)
        json_object_array_add(problems, json_text(result->problems->pdata[i]));
    json_add_count(root, "chunks", result->chunks);
    json_add_counts(root, &result->counts);
    json_add_count(root, "checked_addresses", result->checked_addresses);
    json_add_count(root, "wrong_addresses", result->wrong_addresses);

    json_add_flag(root, "complete", result->complete && result->problems->len == 0);
    return (struct json_document){.head = root};
}

static void free_answer(void *answer)
{
    verification_clear(answer);
    g_free(answer);
}

const struct analysis verify_analysis = {
    .name = "verify",
    .takes_less = true,
    .needs_file = true,
    .run = run,
    .to_json = verify_json,
    .free = free_answer,
};

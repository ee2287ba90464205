/* test_analyses.c: runs every row of the table of analyses with its default settings, without the cli. */
#include <json-c/json_tokener.h>

#include "analysis/table/analyses.h"
#include "unit.h"

/* It has two threads, a fork, values and a race, so every analysis finds something. */
static const char sample_path[] = GOLDEN_FOLDER "/family.furrow";

static bool append_text(void *text, const char *bytes, size_t size_bytes)
{
    g_string_append_len(text, bytes, (gssize)size_bytes);
    return true;
}

/* The text that is written entry by entry must say what the whole object says. */
static void check_json(const struct analysis *analysis, void *answer, const struct trace *trace)
{
    const struct json_provenance provenance = {trace, .command_status = 3};
    g_autoptr(GString) text = g_string_new(NULL);
    json_document_write(analysis->to_json(answer), &provenance, append_text, text);
    json_object *whole = json_document_object(analysis->to_json(answer), &provenance);
    assert_true(json_object_get_boolean(json_object_object_get(whole, "complete")));
    assert_int_equal(json_object_get_int(json_object_object_get(whole, "command_status")), 3);
    assert_true(json_object_object_length(whole) > 3);
    json_object *parsed = json_tokener_parse(text->str);
    if (!parsed)
        fail_msg("%s wrote no JSON: %s", analysis->name, text->str);
    g_autofree char *from_text = json_compact(parsed);
    g_autofree char *from_object = json_compact(whole);
    assert_string_equal(from_text, from_object);
}

/* Returns the analysis's error, or NULL. */
static GError *run_on_sample(const struct analysis *analysis, const struct criteria *criteria)
{
    struct trace *trace = trace_open(sample_path, NULL);
    assert_non_null(trace);
    const struct analysis_input input = {selection_new(trace, criteria, NULL), criteria, sample_path};
    assert_non_null(input.selection);
    GError *error = NULL;
    void *answer = analysis->run(&input, NULL, &error);
    assert_true(!answer != !error);
    if (answer) {
        check_json(analysis, answer, trace);
        analysis->free(answer);
    }
    selection_free(input.selection);
    trace_close(trace);
    return error;
}

TEST(every_row_gives_an_answer_and_its_json)
{
    for (const struct analysis *const *row = analyses; *row; row++) {
        g_autoptr(GError) error = run_on_sample(*row, &(struct criteria){0});
        if (error)
            fail_msg("%s: %s", (*row)->name, error->message);
    }
}

TEST(an_analysis_that_finds_nothing_returns_an_error)
{
    const struct criteria only_flushes = {.kinds = KIND_BIT(ACCESS_FLUSH)};
    for (const char *const *name = (const char *[]){"cache", "reuse", NULL}; *name; name++) {
        g_autoptr(GError) error = run_on_sample(analysis_named(*name), &only_flushes);
        assert_true(g_error_matches(error, ERROR_DOMAIN, ERROR_NO_MATCH));
    }
}

TEST(rows_are_found_by_name)
{
    for (const struct analysis *const *row = analyses; *row; row++)
        assert_ptr_equal(analysis_named((*row)->name), *row);
    assert_null(analysis_named("record"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_row_gives_an_answer_and_its_json),
        cmocka_unit_test(an_analysis_that_finds_nothing_returns_an_error),
        cmocka_unit_test(rows_are_found_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

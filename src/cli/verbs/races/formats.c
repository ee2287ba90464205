#include "cli/verbs/races/formats.h"

#include "analysis/races/races_sarif.h"

void races_print_sarif(struct output *output, const struct input *input, void *answer)
{
    g_autofree char *root = g_get_current_dir();
    json_document_write(races_sarif(races_report(answer), input->trace, root), NULL, output_write, output);
}

/* The narrowest rule that every access at the place matches. */
static char *rule_for(const struct race_stack *stack, const char *root)
{
    const struct race_frame *frame = race_stack_place(stack);
    if (frame->source.file)
        return suppressions_rule(SUPPRESS_FILE, race_path_below(frame->source.file, root),
                                 frame->source.line);
    if (frame->is_named)
        return suppressions_rule(SUPPRESS_FUNCTION, frame->function, 0);
    return NULL;
}

/* A rule for the write hides fewer other races than one for a read. */
static char *race_rule(const struct race *race, const char *root)
{
    const struct race_access *write = race->first.writes ? &race->first : &race->second;
    const struct race_access *other = race->first.writes ? &race->second : &race->first;
    char *rule = rule_for(&write->stack, root);
    rule = rule ? rule : rule_for(&other->stack, root);
    return rule ? rule : suppressions_rule(SUPPRESS_MODULE, race_stack_place(&write->stack)->module, 0);
}

void races_print_suppressions(struct output *output, G_GNUC_UNUSED const struct input *input, void *answer)
{
    const struct race_report *report = races_report(answer);
    g_autofree char *root = g_get_current_dir();
    g_autoptr(GHashTable) printed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    output_line(output, "# Suppressions for furrow races");
    for (const struct race *race = report->races; race < report->races + report->count; race++) {
        char *rule = race_rule(race, root);
        if (!g_hash_table_add(printed, rule))
            continue;
        output_printf(output, "\n");
        output_line(output, "# On %s: a %s in %s, then a %s in %s", race->object ? race->object : "memory",
                    race_access_word(&race->first), race_stack_own_frame(&race->first.stack)->function,
                    race_access_word(&race->second), race_stack_own_frame(&race->second.stack)->function);
        output_line(output, "%s", rule);
    }
}

#include "cli/verbs/info/info_windows.h"

#include <inttypes.h>

#include "analysis/info/describe.h"
#include "cli/print/table.h"
#include "text/units.h"

enum { MAX_WINDOWS_SHOWN = 10 };

void info_print_json_with_windows(struct output *output, json_object *root, const struct trace_info *info)
{
    g_autoptr(GArray) windows = describe_windows(info);
    json_print_with_lists(output, root, &(struct json_list){"windows", windows->len, describe_window}, 1,
                          windows->data);
}

void info_print_windows(struct output *output, const struct trace_info *info)
{
    if (!info->recording.has_windows)
        return;
    g_autoptr(GArray) windows = describe_windows(info);
    output_printf(output, "\n%s window%s\n", units_exact(windows->len).text, units_plural(windows->len));
    if (windows->len == 0)
        return;
    struct table *table =
        table_new((const char *[]){">window", ">warm-up instructions", ">run instructions", NULL});
    struct window_sum others = {0};
    for (guint i = 0; i < windows->len; i++) {
        const struct window_sum *window = &g_array_index(windows, struct window_sum, i);
        if (i >= MAX_WINDOWS_SHOWN) {
            others.warmup_instructions += window->warmup_instructions;
            others.run_instructions += window->run_instructions;
            continue;
        }
        table_cell(table, "%" PRIu32, window->number);
        table_count(table, window->warmup_instructions);
        table_count(table, window->run_instructions);
    }
    if (windows->len > MAX_WINDOWS_SHOWN) {
        table_cell(table, "%s more", units_exact(windows->len - MAX_WINDOWS_SHOWN).text);
        table_count(table, others.warmup_instructions);
        table_count(table, others.run_instructions);
    }
    table_print(table, output);
}

#include "cli/info_windows.h"

#include <inttypes.h>

#include "cli/table.h"
#include "cli/units.h"
#include "trace/map64.h"

enum { MAX_WINDOWS_SHOWN = 10 };

struct window {
    uint32_t number;
    uint64_t warmup_instructions, run_instructions;
};

static int compare_windows(const void *a, const void *b)
{
    const struct window *left = a, *right = b;
    return (left->number > right->number) - (left->number < right->number);
}

static GArray *sum_windows(const struct trace_info *info)
{
    GArray *windows = g_array_new(FALSE, FALSE, sizeof(struct window));
    struct map64 places = {0};
    for (const struct thread *thread = info->threads; thread < info->threads + info->thread_count; thread++) {
        for (size_t i = 0; i < thread->stretch_count; i++) {
            const struct stretch *stretch = &thread->stretches[i];
            uint64_t *place = map64_at(&places, stretch->window);
            if (!*place)
                *place = g_array_append_vals(windows, &(struct window){.number = stretch->window}, 1)->len;
            struct window *window = &g_array_index(windows, struct window, *place - 1);
            *(stretch->warmup ? &window->warmup_instructions : &window->run_instructions) +=
                stretch->instructions;
        }
    }
    map64_clear(&places);
    g_array_sort(windows, compare_windows);
    return windows;
}

static json_object *describe_window(const void *windows, size_t index)
{
    const struct window *window = (const struct window *)windows + index;
    json_object *entry = json_object_new_object();
    json_add_count(entry, "window", window->number);
    json_add_count(entry, "warmup_instructions", window->warmup_instructions);
    json_add_count(entry, "run_instructions", window->run_instructions);
    return entry;
}

void info_print_json_with_windows(struct output *output, json_object *root, const struct trace_info *info)
{
    g_autoptr(GArray) windows = sum_windows(info);
    json_print_with_lists(output, root, &(struct json_list){"windows", windows->len, describe_window}, 1,
                          windows->data);
}

void info_print_windows(struct output *output, const struct trace_info *info)
{
    if (!info->recording.has_windows)
        return;
    g_autoptr(GArray) windows = sum_windows(info);
    output_printf(output, "\n%s window%s\n", units_exact(windows->len).text, units_plural(windows->len));
    if (windows->len == 0)
        return;
    struct table *table =
        table_new((const char *[]){">window", ">warm-up instructions", ">run instructions", NULL});
    struct window others = {0};
    for (guint i = 0; i < windows->len; i++) {
        const struct window *window = &g_array_index(windows, struct window, i);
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

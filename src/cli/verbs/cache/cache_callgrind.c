/* cache_callgrind.c: the result of `furrow cache` in the Callgrind format, with Cachegrind's names for the
 * events that it has too. It holds each line's own cost, and no calls. */
#include "cli/verbs/cache/cache.h"

#include <inttypes.h>
#include <stddef.h>

#include "text/text.h"

struct cost {
    char *name;
    enum level level;
    size_t offset; /* In struct level_counts. */
};

static void clear_event(void *event)
{
    g_free(((struct cost *)event)->name);
}

static void add_event(GArray *events, enum level level, size_t array, size_t index, char *name)
{
    g_array_append_vals(events, &(struct cost){name, level, array + index * sizeof(uint64_t)}, 1);
}

static void add_level_events(GArray *events, enum level level, bool classify)
{
    static const char *const marks[LEVELS] = {"1", "1", "2", "L", "T1", "T1", "T2"};
    const size_t misses = offsetof(struct level_counts, misses);
    bool has_data = level != LEVEL_L1I && level != LEVEL_ITLB;
    if (level != LEVEL_L1D && level != LEVEL_DTLB)
        add_event(events, level, misses, ACCESS_FETCH, g_strdup_printf("I%smr", marks[level]));
    if (has_data) {
        add_event(events, level, misses, ACCESS_READ, g_strdup_printf("D%smr", marks[level]));
        add_event(events, level, misses, ACCESS_WRITE, g_strdup_printf("D%smw", marks[level]));
    }
    if (has_data && level < LEVEL_ITLB)
        add_event(events, level, offsetof(struct level_counts, writebacks), 0,
                  g_strdup_printf("D%swb", marks[level]));
    for (size_t i = 0; classify && level < LEVEL_ITLB && i < MISS_CLASSES; i++)
        add_event(events, level, offsetof(struct level_counts, classes), i,
                  g_strconcat(level_names[level], miss_class_names[i], NULL));
}

static GArray *list_events(const struct cache_job *job)
{
    static const char *const access_names[DEMAND_KINDS] = {"Ir", "Dr", "Dw"};
    GArray *events = g_array_new(false, false, sizeof(struct cost));
    g_array_set_clear_func(events, clear_event);
    for (enum access_kind kind = 0; kind <= ACCESS_WRITE; kind++) {
        enum level level = cache_config_first(&job->config, kind == ACCESS_FETCH);
        if (level != LEVELS)
            add_event(events, level, offsetof(struct level_counts, accesses), kind,
                      g_strdup(access_names[kind]));
    }
    for (enum level level = 0; level < LEVELS; level++) {
        if (job->config.levels[level].lines)
            add_level_events(events, level, job->classify);
    }
    return events;
}

static void print_costs(struct output *output, const GArray *events, const struct level_counts *levels)
{
    for (unsigned i = 0; i < events->len; i++) {
        const struct cost *event = &g_array_index(events, struct cost, i);
        output_printf(output, " %" PRIu64,
                      *(const uint64_t *)((const char *)&levels[event->level] + event->offset));
    }
    output_printf(output, "\n");
}

/* Every name gets a number, so that one which starts with a bracket is not taken for one. */
static void print_name(struct output *output, const char *key, GHashTable *numbers, const char *name)
{
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name));
    if (number) {
        output_printf(output, "%s=(%u)\n", key, number);
        return;
    }
    number = g_hash_table_size(numbers) + 1;
    g_hash_table_insert(numbers, (char *)name, GUINT_TO_POINTER(number));
    output_line(output, "%s=(%u) %s", key, number, name);
}

static void print_header(struct output *output, const struct input *input, const struct cache_answer *answer,
                         const GArray *events)
{
    output_printf(output, "# callgrind format\nversion: 1\ncreator: furrow " FURROW_VERSION "\n");
    size_t count = 0;
    const uint32_t *threads = selection_threads(input->selection, &count);
    const struct trace_info *info = trace_info(input->trace);
    const struct image_start *image = &info->images[count ? info->threads[threads[0]].start.image : 0].start;
    g_autofree char *command = text_command(image->argv);
    output_line(output, "pid: %d", image->pid);
    output_line(output, "cmd: %s", command);
    for (enum level level = 0; level < LEVELS; level++) {
        if (!answer->job->config.levels[level].lines)
            continue;
        g_autofree char *description = cache_describe_level(&answer->job->config, level);
        output_line(output, "desc: %s: %s", level_names[level], description);
    }
    output_printf(output, "positions: line\nevents:");
    for (unsigned i = 0; i < events->len; i++)
        output_printf(output, " %s", g_array_index(events, struct cost, i).name);
    output_printf(output, "\nsummary:");
    print_costs(output, events, answer->result->levels);
}

void cache_print_callgrind(struct output *output, const struct input *input, void *pointer)
{
    const struct cache_answer *answer = pointer;
    g_autoptr(GArray) events = list_events(answer->job);
    g_autoptr(GHashTable) modules = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) functions = g_hash_table_new(g_str_hash, g_str_equal);
    print_header(output, input, answer, events);
    for (size_t i = 0; i < answer->row_count; i++) {
        const struct cache_row *row = answer->result->rows[i];
        output_printf(output, "\n");
        print_name(output, "ob", modules, row->module);
        print_name(output, "fl", files, row->file ? row->file : "???");
        print_name(output, "fn", functions, row->function);
        output_printf(output, "%u", row->line);
        print_costs(output, events, row->levels);
    }
    output_printf(output, "\ntotals:");
    print_costs(output, events, answer->result->levels);
}

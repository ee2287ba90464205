#include "analysis/paths/names.h"

static bool first_time(struct map64 *seen, uint64_t key)
{
    return (*map64_at(seen, key))++ == 0;
}

static void add_line(GArray *lines, struct map64 *files, struct map64 *seen, struct source_line line)
{
    uint64_t *file = map64_at(files, (uintptr_t)line.file);
    *file = *file ? *file : files->count;
    if (first_time(seen, *file << 32 | line.line))
        g_array_append_val(lines, line);
}

struct block_note *paths_block_note(struct paths_answer *answer, uint32_t id)
{
    if (id >= answer->blocks->len)
        g_ptr_array_set_size(answer->blocks, (gint)id + 1);
    if (answer->blocks->pdata[id])
        return answer->blocks->pdata[id];
    const struct basic_block *block = basic_block(&answer->profile->blocks, id);
    struct block_note *note = answer->blocks->pdata[id] = g_new(struct block_note, 1);
    *note = (struct block_note){.name = places_name(answer->places, block->at),
                                .parts = g_array_new(false, false, sizeof(struct function_part)),
                                .lines = g_array_new(false, false, sizeof(struct source_line))};
    places_split(answer->places, block->at, block->lengths, block->instruction_count, note->parts);
    struct map64 files = {0}, seen = {0};
    struct code_address at = block->at;
    for (uint32_t i = 0; i < block->instruction_count; at.address += block->lengths[i++]) {
        struct source_line line = sources_line(places_sources(answer->places), at);
        if (line.file)
            add_line(note->lines, &files, &seen, line);
    }
    map64_clear(&files);
    map64_clear(&seen);
    return note;
}

void block_note_free(gpointer pointer)
{
    struct block_note *note = pointer;
    if (!note)
        return;
    g_array_unref(note->parts);
    g_array_unref(note->lines);
    g_free(note->json);
    g_free(note);
}

struct crossings paths_crossings(struct paths_answer *answer, const struct path *path)
{
    struct crossings crossings = {g_ptr_array_new(), g_ptr_array_new(),
                                  g_array_new(false, false, sizeof(struct source_line))};
    struct map64 functions = {0}, modules = {0}, files = {0}, lines = {0};
    for (uint32_t i = 0; i < path->length; i++) {
        const struct block_note *note = paths_block_note(answer, path->items[i]);
        for (guint j = 0; j < note->parts->len; j++) {
            const char *function = g_array_index(note->parts, struct function_part, j).function;
            if (first_time(&functions, (uintptr_t)function))
                g_ptr_array_add(crossings.functions, (gpointer)function);
        }
        if (first_time(&modules, (uintptr_t)note->name.module))
            g_ptr_array_add(crossings.modules, (gpointer)note->name.module);
        for (guint j = 0; j < note->lines->len; j++)
            add_line(crossings.lines, &files, &lines, g_array_index(note->lines, struct source_line, j));
    }
    map64_clear(&functions);
    map64_clear(&modules);
    map64_clear(&files);
    map64_clear(&lines);
    return crossings;
}

void crossings_clear(struct crossings *crossings)
{
    g_ptr_array_unref(crossings->functions);
    g_ptr_array_unref(crossings->modules);
    g_array_unref(crossings->lines);
}

/* paths_json.c: the answer of the paths analysis as JSON. */
#include "analysis/paths/paths_analysis.h"

#include <string.h>

#include "analysis/flow/strata.h"
#include "analysis/paths/names.h"
#include "base/digits.h"
#include "listing/listing.h"

char *paths_json_pass(char *at, const struct trace *trace, const struct path_pass *pass, bool is_first)
{
    const struct thread_start *thread = &trace_info(trace)->threads[pass->thread].start;
    at = stpcpy(at, is_first ? "{\"sequence\":[\n" : ",\n");
    at = put_decimal(stpcpy(at, "{\"image\":"), thread->image);
    at = put_decimal(stpcpy(at, ",\"tid\":"), (uint32_t)thread->tid);
    at = put_decimal(stpcpy(at, ",\"instr\":"), pass->instr);
    at = put_decimal(stpcpy(at, ",\"path\":"), pass->path->id);
    at = put_decimal(stpcpy(at, ",\"repeats\":"), pass->repeats);
    return stpcpy(at, "}");
}

static void add_code(json_object *object, struct listing *listing, const struct basic_block *block)
{
    json_object *code = json_add_array(object, "disassembly");
    for (uint32_t i = 0, offset = 0; i < block->instruction_count; offset += block->lengths[i++]) {
        g_autofree char *text =
            listing_code(listing, (struct code_address){block->at.module, block->at.address + offset},
                         block->pc + offset, block->code + offset, block->lengths[i]);
        json_object_array_add(code, json_text(text));
    }
}

static json_object *block_object(struct paths_answer *answer, uint32_t id)
{
    const struct block_note *note = paths_block_note(answer, id);

    const struct basic_block *block = basic_block(&answer->profile->blocks, id);
    json_object *object = json_object_new_object();
    json_add_address(object, "pc", block->pc);
    json_add_text(object, "symbol", note->name.symbol);
    json_add_count(object, "offset", note->name.offset);
    json_add_text(object, "module", note->name.module);
    json_add_address(object, "address", block->at.address);
    json_add_count(object, "instructions", block->instruction_count);
    json_object *sizes = json_add_array(object, "sizes");
    for (uint32_t i = 0; i < block->instruction_count; i++)
        json_object_array_add(sizes, json_object_new_int(block->lengths[i]));
    if (answer->disassemble)
        add_code(object, answer->listing, block);
    return object;
}

static void add_names(json_object *object, const char *key, const GPtrArray *names)
{
    json_object *array = json_add_array(object, key);
    for (guint i = 0; i < names->len; i++)
        json_object_array_add(array, json_text(names->pdata[i]));
}

static void add_crossings(json_object *object, struct paths_answer *answer, const struct path *path)
{
    struct crossings crossings = paths_crossings(answer, path);
    add_names(object, "functions", crossings.functions);
    add_names(object, "modules", crossings.modules);
    json_object *lines = json_add_array(object, "lines");
    for (guint i = 0; i < crossings.lines->len; i++) {
        const struct source_line *line = &g_array_index(crossings.lines, struct source_line, i);
        json_object *entry = json_append_object(lines);
        json_add_text(entry, "file", line->file);
        json_add_count(entry, "line", line->line);
    }
    crossings_clear(&crossings);
}

static json_object *new_entry(struct paths_answer *answer, const GArray *ranking, size_t index)
{
    const struct ranked_path *entry = &g_array_index(ranking, struct ranked_path, index);
    answer->listed_instructions = (index ? answer->listed_instructions : 0) + entry->instructions;
    double all = (double)answer->profile->instructions;
    json_object *object = json_object_new_object();
    json_add_count(object, "id", entry->path->id);
    json_add_count(object, "count", entry->count);
    json_add_count(object, "instructions", entry->instructions);
    json_object_object_add(object, "share", json_object_new_double((double)entry->instructions / all));
    json_object_object_add(object, "cumulative",
                           json_object_new_double((double)answer->listed_instructions / all));
    return object;
}

static json_object *path_without_blocks(struct paths_answer *answer, size_t index)
{
    const struct ranked_path *entry = &g_array_index(answer->paths, struct ranked_path, index);
    const struct path *path = entry->path;
    json_object *object = new_entry(answer, answer->paths, index);
    json_add_count(object, "length", path->instructions);
    json_object *rotations = entry->rotations ? json_add_array(object, "rotations") : NULL;
    for (guint i = 0; rotations && i < entry->rotations->len; i++) {
        const struct path *rotation = entry->rotations->pdata[i];
        json_object *member = json_append_object(rotations);
        json_add_count(member, "id", rotation->id);
        json_add_count(member, "count", rotation->count);
        json_add_address(member, "pc", basic_block(&answer->profile->blocks, rotation->items[0])->pc);
    }
    add_crossings(object, answer, path);
    return object;
}

static json_object *path_at(void *context, size_t index)
{
    struct paths_answer *answer = context;
    const struct path *path = g_array_index(answer->paths, struct ranked_path, index).path;
    json_object *object = path_without_blocks(answer, index), *blocks = json_add_array(object, "blocks");
    for (uint32_t i = 0; i < path->length; i++)
        json_object_array_add(blocks, block_object(answer, path->items[i]));
    return object;
}

/* Appends `object` but for its closing brace, and frees it. */
static void append_unclosed(GString *text, json_object *object)
{
    g_autofree char *whole = json_compact(object);
    g_string_append_len(text, whole, (gssize)strlen(whole) - 1);
}

/* A block may be in thousands of paths, so its text is made once. */
static void append_path(void *context, size_t index, GString *text)
{
    struct paths_answer *answer = context;
    const struct path *path = g_array_index(answer->paths, struct ranked_path, index).path;
    append_unclosed(text, path_without_blocks(answer, index));
    for (uint32_t i = 0; i < path->length; i++) {
        struct block_note *note = paths_block_note(answer, path->items[i]);
        if (!note->json)
            note->json = json_compact(block_object(answer, path->items[i]));
        g_string_append(g_string_append(text, i ? "," : ",\"blocks\":["), note->json);
    }
    g_string_append(text, "]}");
}

static json_object *stratum_at(void *context, size_t index)
{
    struct paths_answer *answer = context;
    const struct path *stratum = g_array_index(answer->strata, struct ranked_path, index).path;
    const uint64_t *repeats = strata_repeats(answer->profile->strata, stratum);
    json_object *object = new_entry(answer, answer->strata, index), *paths = json_add_array(object, "paths");
    for (uint32_t i = 0; i < stratum->length; i++) {
        json_object *member = json_append_object(paths);
        json_add_count(member, "id", stratum->items[i]);
        json_add_count(member, "repeats", repeats[i]);
    }
    return object;
}

struct json_document paths_json(void *answer)
{
    const struct paths_answer *ranked = answer;
    struct json_document document = {json_object_new_object(), .context = answer, .is_compact = true,
                                     .opening = ranked->view == VIEW_SEQUENCE ? "\n]," : NULL};
    json_add_count(document.head, "instructions", ranked->profile->instructions);
    json_add_count(document.head, "passes", ranked->profile->passes);
    json_add_count(document.head, "distinct", ranked->distinct);
    struct json_list *list = document.lists;
    if (ranked->strata) {
        json_add_count(document.head, "distinct_strata", strata_count(ranked->profile->strata));
        *list++ = (struct json_list){"strata", ranked->strata->len, .entry = stratum_at};
    }
    *list = (struct json_list){"paths", ranked->paths->len, path_at, append_path};
    return document;
}

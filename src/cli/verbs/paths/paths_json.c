/* paths_json.c: a sequence or a whole profile can be far larger than the counts behind it. So the object is
 * written as it is made, one entry a line, and a block is serialised only once. */
#include <inttypes.h>
#include <string.h>

#include "analysis/flow/strata.h"
#include "base/digits.h"
#include "cli/print/json.h"
#include "cli/verbs/paths/paths_print.h"
#include "listing/listing.h"

void paths_json_pass(struct paths_result *result, const struct path_pass *pass)
{
    const struct thread_start *thread = &trace_info(result->input->trace)->threads[pass->thread].start;
    char *at = stpcpy(result->output->at, result->passes_printed++ ? ",\n" : "{\"sequence\":[\n");
    at = put_decimal(stpcpy(at, "{\"image\":"), thread->image);
    at = put_decimal(stpcpy(at, ",\"tid\":"), (uint32_t)thread->tid);
    at = put_decimal(stpcpy(at, ",\"instr\":"), pass->instr);
    at = put_decimal(stpcpy(at, ",\"path\":"), pass->path->id);
    at = put_decimal(stpcpy(at, ",\"repeats\":"), pass->repeats);
    output_advance(result->output, stpcpy(at, "}"));
}

/* Prints `object` but for its closing brace, and frees it. */
static void print_unclosed(struct output *output, json_object *object, bool with_opening)
{
    g_autofree char *text = json_compact(object);
    output_bytes(output, text + !with_opening, strlen(text) - 1 - !with_opening);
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

static const char *block_json(struct paths_result *result, struct listing *listing, uint32_t id)
{
    struct block_note *note = paths_block_note(result, id);
    if (note->json)
        return note->json;
    const struct basic_block *block = basic_block(&result->profile->blocks, id);
    json_object *object = json_object_new_object();
    json_add_address(object, "pc", block->pc);
    json_add_text(object, "symbol", note->name.function);
    json_add_count(object, "offset", note->name.offset);
    json_add_text(object, "module", note->name.module);
    json_add_address(object, "address", block->at.address);
    json_add_count(object, "instructions", block->instruction_count);
    json_object *sizes = json_add_array(object, "sizes");
    for (uint32_t i = 0; i < block->instruction_count; i++)
        json_object_array_add(sizes, json_object_new_int(block->lengths[i]));
    if (result->disassemble)
        add_code(object, listing, block);
    return note->json = json_compact(object);
}

static void add_names(json_object *object, const char *key, const GPtrArray *names)
{
    json_object *array = json_add_array(object, key);
    for (guint i = 0; i < names->len; i++)
        json_object_array_add(array, json_text(names->pdata[i]));
}

static void add_crossings(json_object *object, struct paths_result *result, const struct path *path)
{
    struct crossings crossings = paths_crossings(result, path);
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

/* Starts the next entry of a ranking. */
static json_object *new_entry(struct paths_result *result, const struct ranked_path *entry, uint64_t *sum)
{
    output_printf(result->output, *sum ? ",\n" : "\n");
    *sum += entry->instructions;
    double all = (double)result->profile->instructions;
    json_object *object = json_object_new_object();
    json_add_count(object, "id", entry->path->id);
    json_add_count(object, "count", entry->count);
    json_add_count(object, "instructions", entry->instructions);
    json_object_object_add(object, "share", json_object_new_double((double)entry->instructions / all));
    json_object_object_add(object, "cumulative", json_object_new_double((double)*sum / all));
    return object;
}

static void print_path(struct paths_result *result, struct listing *listing, const struct ranked_path *entry,
                       uint64_t *sum)
{
    const struct path *path = entry->path;
    json_object *object = new_entry(result, entry, sum);
    json_add_count(object, "length", path->instructions);
    json_object *rotations = entry->rotations ? json_add_array(object, "rotations") : NULL;
    for (guint i = 0; rotations && i < entry->rotations->len; i++) {
        const struct path *rotation = entry->rotations->pdata[i];
        json_object *member = json_append_object(rotations);
        json_add_count(member, "id", rotation->id);
        json_add_count(member, "count", rotation->count);
        json_add_address(member, "pc", basic_block(&result->profile->blocks, rotation->items[0])->pc);
    }
    add_crossings(object, result, path);
    print_unclosed(result->output, object, true);
    for (uint32_t i = 0; i < path->length; i++) {
        output_advance(result->output, stpcpy(result->output->at, i ? "," : ",\"blocks\":["));
        const char *block = block_json(result, listing, path->items[i]);
        output_bytes(result->output, block, strlen(block));
    }
    output_printf(result->output, "]}");
}

static void print_strata(struct paths_result *result)
{
    uint64_t sum = 0;
    output_printf(result->output, ",\"strata\":[");
    for (guint i = 0; i < result->strata->len && !result->output->error; i++) {
        const struct ranked_path *entry = &g_array_index(result->strata, struct ranked_path, i);
        const uint64_t *repeats = strata_repeats(result->profile->strata, entry->path);
        print_unclosed(result->output, new_entry(result, entry, &sum), true);
        for (uint32_t j = 0; j < entry->path->length; j++)
            output_printf(result->output, "%s{\"id\":%u,\"repeats\":%" PRIu64 "}", j ? "," : ",\"paths\":[",
                          entry->path->items[j], repeats[j]);
        output_printf(result->output, "]}");
    }
    output_printf(result->output, "\n]");
}

void paths_json(struct paths_result *result)
{
    json_object *root = json_object_new_object();
    json_add_count(root, "instructions", result->profile->instructions);
    json_add_count(root, "passes", result->profile->passes);
    json_add_count(root, "distinct", result->distinct);
    if (result->strata)
        json_add_count(root, "distinct_strata", strata_count(result->profile->strata));
    if (result->passes_printed)
        output_printf(result->output, "\n],");
    print_unclosed(result->output, root, !result->passes_printed);
    if (result->strata)
        print_strata(result);

    struct listing *listing = listing_new(result->input->trace);
    uint64_t sum = 0;
    output_printf(result->output, ",\"paths\":[");
    for (guint i = 0; i < result->paths->len && !result->output->error; i++)
        print_path(result, listing, &g_array_index(result->paths, struct ranked_path, i), &sum);
    output_printf(result->output, "\n]");
    input_end_json(result->input, result->output);
    listing_free(listing);
}

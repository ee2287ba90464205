/* inlined_passes.c: searches the code of the function that holds the copy, and never passes the copy's start.
 * It sets out from the function's entry and from each of its own branches. A compiler moves arithmetic and
 * loads freely, so the work of a copy is its stores and calls, if it has any. */
#include "record/hooks/inlined_passes.h"

#include "base/map64.h"
#include "translate/decode/decode.h"

struct host_instruction {
    uint64_t pc, next, target; /* The last two are 0 where control does not go. */
    bool is_branch, has_effect, is_in_copy, is_reached;
};

struct host_code {
    GArray *instructions;
    struct map64 places; /* By pc: one more than the index there. */
};

static struct host_instruction *instruction_at(const struct host_code *host, uint64_t pc)
{
    uint64_t place = pc ? map64_get(&host->places, pc) : 0;
    return place ? &g_array_index(host->instructions, struct host_instruction, place - 1) : NULL;
}

static struct host_instruction outline(const struct decoded_instruction *decoded, uint64_t pc)
{
    enum transfer transfer = decoded->transfer;
    bool goes_on =
        transfer != TRANSFER_JUMP && transfer != TRANSFER_INDIRECT_JUMP && transfer != TRANSFER_RETURN;
    bool is_direct = transfer == TRANSFER_JUMP || transfer == TRANSFER_BRANCH;
    return (struct host_instruction){.pc = pc,
                                     .next = goes_on ? pc + decoded->length : 0,
                                     .target = is_direct ? pc + (uint64_t)decoded->immediate : 0,
                                     .is_branch = transfer == TRANSFER_BRANCH,
                                     .has_effect = decoded->stores || transfer == TRANSFER_CALL ||
                                                   transfer == TRANSFER_INDIRECT_CALL};
}

static void add_span(struct host_code *host, const struct module_file *file, struct span span, bool is_copy)
{
    struct decoded_instruction decoded;
    for (uint64_t pc = span.start; pc < span.end; pc += decoded.length) {
        size_t size_bytes = 0;
        const uint8_t *code = module_file_code(file, pc, &size_bytes);
        if (!code || decode_instruction(code, size_bytes, &decoded) != DECODE_OK)
            return;
        if (!instruction_at(host, pc)) {
            struct host_instruction added = outline(&decoded, pc);
            *map64_at(&host->places, pc) = g_array_append_val(host->instructions, added)->len;
        }
        struct host_instruction *instruction = instruction_at(host, pc);
        if (instruction)
            instruction->is_in_copy |= is_copy;
    }
}

static void reach_from(const struct host_code *host, uint64_t start, uint64_t barrier)
{
    g_autoptr(GArray) pending = g_array_new(false, false, sizeof start);
    for (g_array_append_val(pending, start); pending->len > 0;) {
        struct host_instruction *at =
            instruction_at(host, g_array_index(pending, uint64_t, pending->len - 1));
        g_array_set_size(pending, pending->len - 1);
        if (!at || at->is_reached || at->pc == barrier)
            continue;
        at->is_reached = true;
        g_array_append_vals(pending, ((uint64_t[]){at->next, at->target}), 2);
    }
}

static bool has_one_way_in(const struct host_code *host, uint64_t host_entry, uint64_t copy_entry)
{
    const struct host_instruction *all = (const struct host_instruction *)host->instructions->data;
    const struct host_instruction *end = all + host->instructions->len;
    bool has_effects = false;
    reach_from(host, host_entry, copy_entry);
    for (const struct host_instruction *at = all; at < end; at++) {
        has_effects |= at->is_in_copy && at->has_effect;
        if (at->is_branch && !at->is_in_copy)
            reach_from(host, at->pc, copy_entry);
    }
    for (const struct host_instruction *at = all; at < end; at++) {
        bool is_work = at->has_effect || !has_effects;
        if (at->is_in_copy &&
            ((at->is_reached && is_work) || (at->target == copy_entry && at->pc >= copy_entry)))
            return false;
    }
    return true;
}

bool inlined_passes_are_calls(const struct module_file *file, const GArray *spans, const struct scope *copy)
{
    const struct scope *function = copy;
    while (function->caller)
        function = function->caller;
    struct host_code host = {.instructions = g_array_new(false, false, sizeof(struct host_instruction))};
    for (guint i = 0; i < spans->len; i++) {
        const struct scope_span *item = &g_array_index(spans, struct scope_span, i);
        if (item->scope == function || item->scope == copy)
            add_span(&host, file, item->span, item->scope == copy);
    }
    bool are_calls = has_one_way_in(&host, function->entry, copy->entry);
    g_array_unref(host.instructions);
    map64_clear(&host.places);
    return are_calls;
}

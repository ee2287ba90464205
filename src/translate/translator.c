/* translator.c: chooses a superblock's instructions. It runs on past conditional branches, and follows
 * direct jumps and calls, since every record saved is work saved for the program and for the encoder. */
#include "translate/emit.h"

#include <asm/hwcap2.h>
#include <glib.h>
#include <string.h>
#include <sys/auxv.h>

/* Longer blocks mean fewer records, but more code translated that never runs. */
enum { FOLLOW_WITHIN_INSTRUCTIONS = 32, MAX_BRANCHES = 8, MAX_FOLLOW_DISTANCE = 1 << 30 };

struct translator {
    enum detail detail;
    enum address_mode mode;
    struct superblock superblock;
    struct emitter emitter;
    uint8_t code[SUPERBLOCK_MAX_INSTRUCTIONS * INSTRUCTION_MAX_BYTES];
    uint16_t code_bytes;
    struct translation translation;
};

struct translator *translator_new(enum detail detail, enum address_mode mode)
{
    struct translator *translator = g_new(struct translator, 1);
    translator->detail = detail;
    translator->mode = mode;
    return translator;
}

void translator_free(struct translator *translator)
{
    g_free(translator);
}

static enum translate_status fetch(const struct translate_request *request, int64_t offset,
                                   struct decoded *out)
{
    uint8_t bytes[INSTRUCTION_MAX_BYTES];
    size_t size = request->read(request->context, request->guest_pc + (uint64_t)offset, bytes);
    switch (decode_instruction(bytes, size, out)) {
    case DECODE_TRUNCATED:
        return TRANSLATE_TRUNCATED;
    case DECODE_UNKNOWN:
        return TRANSLATE_UNKNOWN;
    default:
        if (out->borrows_fs && !(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE))
            return TRANSLATE_UNSUPPORTED;
        return out->treatment == TREAT_UNSUPPORTED ? TRANSLATE_UNSUPPORTED : TRANSLATE_OK;
    }
}

/* Takes the instruction at `next_offset`, which has been decoded into place. */
static void append(struct translator *translator)
{
    struct superblock *superblock = &translator->superblock;
    const struct decoded *instruction = &superblock->instructions[superblock->count];
    superblock->places[superblock->count++] =
        (struct instruction){.pc_offset = (int32_t)superblock->next_offset,
                             .code_offset = translator->code_bytes,
                             .length = instruction->length,
                             .transfer = instruction->transfer};
    memcpy(translator->code + translator->code_bytes, instruction->bytes, instruction->length);
    translator->code_bytes += instruction->length;
    bool jumps = instruction->treatment == TREAT_JUMP || instruction->treatment == TREAT_CALL;
    superblock->next_offset += jumps ? instruction->immediate : instruction->length;
}

static bool holds(const struct superblock *superblock, int64_t offset)
{
    for (unsigned i = 0; i < superblock->count; i++)
        if (superblock->places[i].pc_offset == offset)
            return true;
    return false;
}

static bool goes_on(const struct superblock *superblock, const struct translate_request *request,
                    unsigned branch_count)
{
    uint64_t next_pc = request->guest_pc + (uint64_t)superblock->next_offset;
    if (next_pc < request->region_start || next_pc >= request->region_end ||
        superblock->count == SUPERBLOCK_MAX_INSTRUCTIONS || branch_count == MAX_BRANCHES)
        return false;
    switch (superblock->instructions[superblock->count - 1].treatment) {
    case TREAT_JUMP:
    case TREAT_CALL:
        return !request->changeable && superblock->count < FOLLOW_WITHIN_INSTRUCTIONS &&
               llabs(superblock->next_offset) < MAX_FOLLOW_DISTANCE &&
               !holds(superblock, superblock->next_offset);
    case TREAT_INDIRECT:
    case TREAT_RETURN:
    case TREAT_SYSCALL:
    case TREAT_TRAP:
        return false;
    default:
        return true;
    }
}

static enum translate_status choose(struct translator *translator, const struct translate_request *request)
{
    struct superblock *superblock = &translator->superblock;
    superblock->count = 0;
    superblock->next_offset = 0;
    translator->code_bytes = 0;
    plan_start(&superblock->plan, translator->detail, translator->mode);
    unsigned branch_count = 0;
    do {
        struct decoded *instruction = &superblock->instructions[superblock->count];
        enum translate_status status = fetch(request, superblock->next_offset, instruction);
        if (status != TRANSLATE_OK && superblock->count == 0)
            return status;
        if (status != TRANSLATE_OK ||
            !plan_add(&superblock->plan, instruction, (int32_t)superblock->next_offset))
            break;
        append(translator);
        branch_count += instruction->transfer == TRANSFER_BRANCH;
    } while (goes_on(superblock, request, branch_count));
    plan_finish(&superblock->plan);
    return TRANSLATE_OK;
}

enum translate_status translate(struct translator *translator, const struct translate_request *request,
                                const struct translation **out)
{
    enum translate_status status = choose(translator, request);
    if (status != TRANSLATE_OK)
        return status;
    const struct superblock *superblock = &translator->superblock;
    struct emitter *emitter = &translator->emitter;
    emit_superblock(emitter, request, superblock);
    translator->translation = (struct translation){
        .block = {.module = NO_MODULE,
                  .pc = request->guest_pc,
                  .instruction_count = (uint16_t)superblock->count,
                  .exit_count = (uint16_t)emitter->exit_count,
                  .op_count = (uint16_t)superblock->plan.op_count,
                  .code_bytes = translator->code_bytes,
                  .instructions = superblock->places,
                  .exits = emitter->exits,
                  .ops = superblock->plan.ops,
                  .code = translator->code},
        .hot = emitter->hot.bytes,
        .cold = emitter->cold.bytes,
        .relocations = emitter->relocations,
        .links = emitter->links,
        .hot_bytes = (uint16_t)emitter->hot.size,
        .cold_bytes = (uint16_t)emitter->cold.size,
        .relocation_count = (uint16_t)emitter->relocation_count,
        .link_count = (uint16_t)emitter->link_count,
        .entry_offset = (uint16_t)emitter->entry_offset,
        .body_offset = (uint16_t)emitter->body_offset,
        .features = (uint8_t)request->features,
    };
    *out = &translator->translation;
    return TRANSLATE_OK;
}

#include "dry_run.h"

#include "arch/arch.h"
#include "guest/abi/abi.h"
#include "model/log.h"
#include "model/recipe.h"

#include <Zydis/Zydis.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define CODE_ADDRESS UINT64_C(0x10000000)
#define LOG_ADDRESS UINT64_C(0x7d0000000000)

struct run {
    struct model model;
    uint64_t pc;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint8_t thread[THREAD_REGISTERS];
    uint8_t record[LOG_HEADER_BYTES + BLOCK_MAX_VALUES * LOG_VALUE_BYTES];
};

void model_init(struct model *model)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < sizeof *model; i++)
        ((uint8_t *)model)[i] = (uint8_t)g_rand_int(random);
    model->lanes_left = 0;
    model->xstate = NULL;
}

static uint8_t *register_bytes(struct model *model, ZydisRegister name)
{
    ZyanI8 number = ZydisRegisterGetId(name);
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        return (uint8_t *)&model->general[number];
    case ZYDIS_REGCLASS_MASK:
        return (uint8_t *)&model->masks[number];
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
        return model->vectors[number];
    default:
        g_error("the model has no %s", ZydisRegisterGetString(name));
    }
}

static uint64_t register_value(struct run *run, ZydisRegister name)
{
    if (name == ZYDIS_REGISTER_NONE || name == ZYDIS_REGISTER_RIP)
        return name == ZYDIS_REGISTER_RIP ? run->pc : 0;
    return *(uint64_t *)register_bytes(&run->model, name);
}

static uint64_t offset_of(struct run *run, const ZydisDecodedOperand *operand)
{
    return register_value(run, operand->mem.base) +
           register_value(run, operand->mem.index) * operand->mem.scale + (uint64_t)operand->mem.disp.value;
}

static uint8_t *operand_bytes(struct run *run, ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_bytes(&run->model, operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (uint8_t *)&operand->imm.value.u;
    uint64_t address = offset_of(run, operand);
    if (operand->mem.segment == ZYDIS_REGISTER_GS) {
        g_assert_cmphex(address, <=, sizeof run->thread - operand->size / 8);
        return run->thread + address;
    }
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) {
        g_assert_cmphex(address - LOG_ADDRESS, <=, sizeof run->record - operand->size / 8);
        return run->record + (address - LOG_ADDRESS);
    }
    address += operand->mem.segment == ZYDIS_REGISTER_FS ? run->model.fs_base : 0;
    g_assert_cmphex(address, ==, run->model.word_address);
    return (uint8_t *)&run->model.word;
}

/* In all of the logging code, a write to a general register clears what it does not fill. */
static void move(struct run *run, const void *source, size_t size_bytes)
{
    uint8_t value[64] = {0};
    memcpy(value, source, size_bytes);
    bool to_register = run->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER;
    memcpy(operand_bytes(run, &run->operands[0]), value, to_register ? sizeof(uint64_t) : size_bytes);
}

static void run_logging_instruction(struct run *run)
{
    ZydisDecodedOperand *target = &run->operands[0];
    ZydisDecodedOperand *source = &run->operands[run->instruction.operand_count_visible - 1];
    g_assert(run->instruction.avx.mask.reg == ZYDIS_REGISTER_NONE ||
             run->instruction.avx.mask.reg == ZYDIS_REGISTER_K0);
    switch (run->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_WRFSBASE: /* Only for the instruction itself. */
        break;
    case ZYDIS_MNEMONIC_LEA:
        move(run, &(uint64_t){offset_of(run, source)}, target->size / 8);
        break;
    case ZYDIS_MNEMONIC_KMOVW:
        move(run, operand_bytes(run, source), 2);
        break;
    case ZYDIS_MNEMONIC_KMOVQ:
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_VMOVDQU:
    case ZYDIS_MNEMONIC_VMOVDQU64:
        move(run, operand_bytes(run, source), target->size / 8);
        break;
    default:
        g_error("the model cannot run %s", ZydisMnemonicGetString(run->instruction.mnemonic));
    }
}

/* Changes only what logging could see. */
static void run_own_instruction(struct run *run)
{
    for (unsigned i = 0; i < run->instruction.operand_count; i++)
        if (run->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            run->operands[i].mem.type == ZYDIS_MEMOP_TYPE_VSIB)
            run->model.masks[run->instruction.raw.evex.aaa] = run->model.lanes_left;
}

/* The instruction itself is the block's last place that may fault. */
static uint16_t own_offset(const uint8_t *cold)
{
    const struct block_map *map = (const struct block_map *)cold;
    uint16_t offset = NO_CODE_OFFSET;
    for (unsigned i = 0; i < map->point_count; i++)
        if (block_map_points(map)[i].code_offset != NO_CODE_OFFSET)
            offset = block_map_points(map)[i].code_offset;
    return offset;
}

static uint32_t record_header(const uint8_t *record)
{
    uint32_t header;
    memcpy(&header, record, sizeof header);
    return header;
}

/* Up to the store of the header, which completes the record. */
static void run_code(struct run *run, const struct translation *translation)
{
    g_autofree uint8_t *hot = g_malloc(translation->hot_bytes), *cold = g_malloc(translation->cold_bytes);
    struct code_placement placement = {.guest_pc = DRY_RUN_PC,
                                       .log_id = LOG_FIRST_BLOCK,
                                       .hot_address = CODE_ADDRESS,
                                       .cold_address = CODE_ADDRESS + UINT16_MAX + 1,
                                       .hot = hot,
                                       .cold = cold};
    g_assert_true(translation_install(translation, &placement));
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (size_t at = translation->body_offset; !record_header(run->record); at += run->instruction.length) {
        g_assert_true(ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, hot + at, translation->hot_bytes - at,
                                                          &run->instruction, run->operands)));
        run->pc = CODE_ADDRESS + at + run->instruction.length;
        (at == own_offset(cold) ? run_own_instruction : run_logging_instruction)(run);
    }
}

static char *run_recipe(const struct block *block, const struct model *model, const uint8_t *record)
{
    uint64_t values[BLOCK_MAX_VALUES];
    memcpy(values, record + LOG_HEADER_BYTES, sizeof values);
    uint64_t registers[REGISTER_COUNT] = {[REGISTER_RSP] = model->general[REGISTER_RSP],
                                          [REGISTER_FS] = model->fs_base,
                                          [REGISTER_GS] = model->gs_base,
                                          [REGISTER_PC] = DRY_RUN_PC};
    const uint64_t *next_value = values;
    GString *text = g_string_new(NULL);
    struct access access = {0};
    for (const struct op *op = block->ops; op < block->ops + block->op_count; op++) {
        struct expansion expansion = {0};
        op_run(op, registers, &next_value);
        if (op->code == OP_CHECK)
            g_assert_cmphex(registers[op->base], ==, access.address);
        if (op_makes_accesses(op))
            arch_start_expansion(&arch_x86_64, &expansion, op, registers, model->xstate);
        while (expansion_next(&expansion, &access))
            g_string_append_printf(text, "%s%c %" PRIx64 " %" PRIu32, text->len ? ", " : "",
                                   "xrwpf"[access.kind], access.address, access.size);
    }
    g_assert_cmphex(record_header(record), ==,
                    log_block_header(LOG_FIRST_BLOCK, 0, (uint32_t)(next_value - values)));
    return g_string_free(text, false);
}

static size_t read_code(void *code, uint64_t guest_pc, uint8_t *bytes)
{
    g_assert(guest_pc == DRY_RUN_PC);
    memcpy(bytes, code, INSTRUCTION_MAX_BYTES);
    return INSTRUCTION_MAX_BYTES;
}

char *dry_run(const uint8_t *code, const struct model *model, enum address_mode mode)
{
    struct translator *translator = translator_new(DETAIL_FULL, mode);
    struct translate_request request = {.guest_pc = DRY_RUN_PC,
                                        .region_start = DRY_RUN_PC,
                                        .region_end = DRY_RUN_PC + 1,
                                        .arena_start = CODE_ADDRESS,
                                        .arena_end = 2 * CODE_ADDRESS,
                                        .read = read_code,
                                        .context = (void *)code};
    const struct translation *translation;
    if (translate(translator, &request, &translation) != TRANSLATE_OK) {
        translator_free(translator);
        return g_strdup("refused");
    }
    GError *error = NULL;
    block_check(&translation->block, &error);
    g_assert_no_error(error);

    struct run run = {.model = *model};
    const uint8_t in_slots[] = {REGISTER_RCX, REGISTER_R10, REGISTER_R11}; /* Between blocks; see abi.h. */
    for (size_t i = 0; i < G_N_ELEMENTS(in_slots); i++)
        memcpy(run.thread + THREAD_SPILL + in_slots[i] * sizeof(uint64_t), &model->general[in_slots[i]], 8);
    memcpy(run.thread + THREAD_GS_BASE, &model->gs_base, sizeof model->gs_base);
    run.model.general[REGISTER_R11] = LOG_ADDRESS;
    run_code(&run, translation);
    for (unsigned i = 0; i <= REGISTER_R15; i++)
        g_assert(run.model.general[i] == LOG_ADDRESS || run.model.general[i] == model->general[i]);

    char *text = run_recipe(&translation->block, model, run.record);
    translator_free(translator);
    return text;
}

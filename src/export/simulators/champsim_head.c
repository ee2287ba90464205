/* champsim_head.c: ChampSim tells the kind of a branch from its registers alone. So a branch gets the ones
 * that its kind must have, and of its own only those that cannot make it pass for another. */
#include "export/simulators/champsim_head.h"

#include <glib.h>
#include <string.h>

#include "arch/disassembler.h"
#include "model/recipe.h"

/* Every id in use ties up one of ChampSim's 128 physical registers, so all sizes of a register share one, and
 * so do all x87 and MMX registers. */
enum { ID_SP = 6, ID_FLAGS = 25, ID_IP = 26, ID_VECTOR = 32, ID_MASK = 64, ID_X87 = 72, ID_TARGET = 73 };

/* Pin's numbers, in the processor's order. */
static const uint8_t general_ids[16] = {10, 9, 8, 7, ID_SP, 5, 4, 3, 11, 12, 13, 14, 15, 16, 17, 18};

struct ids {
    uint8_t all[MAX_LISTED_REGISTERS];
    unsigned count;
};

static uint8_t id_of(struct listed_register listed)
{
    switch (listed.class) {
    case CLASS_GENERAL:
        return general_ids[listed.number % G_N_ELEMENTS(general_ids)];
    case CLASS_VECTOR:
        return ID_VECTOR + listed.number;
    case CLASS_MASK:
        return ID_MASK + listed.number;
    case CLASS_FLOAT_STACK:
        return ID_X87;
    default:
        return ID_FLAGS;
    }
}

static void add(struct ids *ids, uint8_t id)
{
    if (id && !memchr(ids->all, id, ids->count))
        ids->all[ids->count++] = id;
}

static struct ids ids_of(const struct register_list *list)
{
    struct ids ids = {0};
    for (unsigned i = 0; i < list->count; i++)
        add(&ids, id_of(list->all[i]));
    return ids;
}

/* In the order in which they get slots. Few instructions wait for rsp, or for flags that come with two
 * results. */
enum { TAKES_DATA = 1, TAKES_MASKS = 2, TAKES_SP = 4, TAKES_FLAGS = 8, TAKES_ALL = 15 };

static unsigned sort_of(uint8_t id)
{
    if (id >= ID_MASK && id < ID_X87)
        return TAKES_MASKS;
    return id == ID_SP ? TAKES_SP : id == ID_FLAGS ? TAKES_FLAGS : TAKES_DATA;
}

struct slot_rule {
    uint8_t fixed[2];
    uint8_t takes;    /* Which of the instruction's own registers follow those. */
    uint8_t stand_in; /* If none does. */
};

static const struct {
    struct slot_rule written, read;
} rules[TRANSFER_KINDS] = {
    [TRANSFER_NONE] = {{.takes = TAKES_ALL}, {.takes = TAKES_ALL}},
    [TRANSFER_SYSCALL] = {{.takes = TAKES_ALL}, {.takes = TAKES_ALL}},
    [TRANSFER_BRANCH] = {{{ID_IP}, TAKES_DATA, 0}, {{ID_IP}, TAKES_FLAGS | TAKES_DATA, ID_FLAGS}},
    [TRANSFER_JUMP] = {.written = {.fixed = {ID_IP}}},
    [TRANSFER_INDIRECT_JUMP] = {{.fixed = {ID_IP}}, {{0}, TAKES_DATA, ID_TARGET}},
    [TRANSFER_CALL] = {{.fixed = {ID_IP, ID_SP}}, {.fixed = {ID_IP, ID_SP}}},
    [TRANSFER_INDIRECT_CALL] = {{.fixed = {ID_IP, ID_SP}}, {{ID_IP, ID_SP}, TAKES_DATA, ID_TARGET}},
    [TRANSFER_RETURN] = {{.fixed = {ID_IP, ID_SP}}, {.fixed = {ID_SP}}},
};

/* Returns how many did not fit. */
static unsigned fill(uint8_t *slots, unsigned slot_count, const struct slot_rule *rule, const struct ids *own)
{
    struct ids chosen = {0};
    add(&chosen, rule->fixed[0]);
    add(&chosen, rule->fixed[1]);
    unsigned fixed_count = chosen.count;
    for (unsigned sort = TAKES_DATA; sort <= TAKES_FLAGS; sort <<= 1) {
        for (const uint8_t *id = own->all; id < own->all + own->count; id++) {
            if (rule->takes & sort & sort_of(*id))
                add(&chosen, *id);
        }
    }
    if (chosen.count == fixed_count)
        add(&chosen, rule->stand_in);
    memcpy(slots, chosen.all, slot_count);
    return chosen.count - MIN(chosen.count, slot_count);
}

static uint8_t count_string_operands(const struct block *block, unsigned index)
{
    for (const struct op *op = block->ops; op < block->ops + block->op_count; op++) {
        if (op->instruction == index && op->code == OP_STRING)
            return op->second_kind == ACCESS_FETCH ? 1 : 2;
    }
    return 0;
}

static struct champsim_instruction describe_one(const struct block *block, unsigned index)
{
    const struct instruction *instruction = &block->instructions[index];
    enum transfer transfer = instruction->transfer;
    struct register_list outputs, inputs;
    disassembler_of(arch_of_block(block))
        ->list_registers(instruction_code(block, index), instruction->length, &outputs, &inputs);
    struct ids written = ids_of(&outputs), read = ids_of(&inputs);
    struct champsim_head head = {.pc = instruction_pc(block, index) - block->bias,
                                 .is_branch = transfer != TRANSFER_NONE && transfer != TRANSFER_SYSCALL};
    head.is_taken = index + 1 < block->instruction_count ? block_transfers(block, index) : head.is_branch;
    unsigned lost = fill(head.written, sizeof head.written, &rules[transfer].written, &written) +
                    fill(head.read, sizeof head.read, &rules[transfer].read, &read);
    return (struct champsim_instruction){head, transfer == TRANSFER_BRANCH,
                                         count_string_operands(block, index),
                                         .lost_registers = (uint8_t)lost};
}

struct champsim_instruction *champsim_describe(const struct block *block)
{
    struct champsim_instruction *all = g_new(struct champsim_instruction, block->instruction_count);
    for (unsigned i = 0, lost = 0; i < block->instruction_count; i++) {
        all[i] = describe_one(block, i);
        all[i].lost_so_far = lost += all[i].lost_registers;
    }
    for (unsigned i = block->instruction_count, distance = 0; i-- > 0;) {
        distance = all[i].string_operands ? 1 : distance + 1;
        all[i].up_to_string = (uint8_t)distance;
    }
    return all;
}

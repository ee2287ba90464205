/* disassembler.h: the questions about an instruction that take a full decoder. They stand apart from arch.h
 * so that a program that asks none of them does not link one.
 *
 * `size_bytes` lie at `code`, and may be anything. All of it is thread safe. */
#ifndef FURROW_ARCH_DISASSEMBLER_H
#define FURROW_ARCH_DISASSEMBLER_H

#include "arch/arch.h"
#include "arch/data_step.h"

/* What a walk through a file's code needs. Bytes that are no instruction count as the shortest padding. */
struct instruction_outline {
    uint64_t target;    /* Of a direct jump or branch; otherwise 0. */
    uint16_t operation; /* Tells a `jle` from a `jg`. */
    uint8_t length;
    bool is_branch; /* It is conditional. */
    bool ends_block, is_padding;
    bool falls_through; /* The next instruction may run after it. */
};

struct instruction_text {
    char text[256];
    bool has_target; /* It is a direct call, jump or branch. */
    uint64_t target;
};

enum register_class { CLASS_GENERAL, CLASS_VECTOR, CLASS_MASK, CLASS_FLOAT_STACK, CLASS_FLAGS };

enum { MAX_LISTED_REGISTERS = 20 };

/* In the order of the operands, with repeats. All sizes of a register have one number, the processor's. The
 * pc and the system's registers are left out. */
struct register_list {
    struct listed_register {
        uint8_t class; /* enum register_class */
        uint8_t number;
    } all[MAX_LISTED_REGISTERS];
    unsigned count;
};

/* Sets of a function's first two arguments, by the registers in which they arrive. Bit 0 is the first. */
struct argument_use {
    unsigned dereferenced; /* The instruction accesses memory at just that address. */
    unsigned changed;
};

struct disassembler {
    struct instruction_outline (*outline)(const uint8_t *code, size_t size_bytes, uint64_t pc);
    /* False if the bytes are no instruction. */
    bool (*format)(const uint8_t *code, size_t size_bytes, uint64_t pc, struct instruction_text *text);
    /* A register that may be left as it was counts as read too. A no-op has none. */
    void (*list_registers)(const uint8_t *code, size_t size_bytes, struct register_list *written,
                           struct register_list *read);
    struct argument_use (*argument_use)(const uint8_t *code, size_t size_bytes);
    /* Whether it is one of the vector instructions with which string functions examine what they have loaded.
     * True also if the bytes are no instruction. */
    bool (*may_search)(const uint8_t *code, size_t size_bytes);
    /* Without operands it is faster, and knows only the steps that transfer control. */
    struct data_step (*data_step)(const uint8_t *code, size_t size_bytes, uint64_t pc, bool with_operands);
    struct calling_convention convention;
};

extern const struct disassembler disassembler_x86_64;

const struct disassembler *disassembler_of(const struct arch *arch);

#endif

/* dry_run.h: the accesses that furrow would report for one instruction, found without running it, and so also
 * for one that this processor lacks.
 *
 * The instruction is translated. The logging code around it is disassembled and carried out on a model of the
 * registers, and the recipe runs on the record that this leaves. So a wrong register or a wrong place in the
 * record shows as a wrong access. */
#ifndef FURROW_TESTS_DRY_RUN_H
#define FURROW_TESTS_DRY_RUN_H

#include "translate/translator.h"

#define DRY_RUN_PC UINT64_C(0x400000)

struct model {
    uint64_t general[16];
    uint64_t fs_base, gs_base;
    uint64_t masks[8];
    uint8_t vectors[32][64];
    uint64_t lanes_left;         /* The mask as a gather or a scatter leaves it. */
    uint64_t word_address, word; /* All of the program's memory that the logging code may read. */
    const struct xstate_layout *xstate;
};

/* Gives every register a value of its own that no test expects. */
void model_init(struct model *model);

/* Returns "r 1040 64, w 2000 4": kind, address in hexadecimal, and size. The caller frees that. `code` has
 * INSTRUCTION_MAX_BYTES. */
char *dry_run(const uint8_t *code, const struct model *model, enum address_mode mode);

#endif

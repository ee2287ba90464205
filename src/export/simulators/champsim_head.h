/* champsim_head.h: the part of a ChampSim record that follows from the instruction alone. Thread safe. */
#ifndef FURROW_EXPORT_SIMULATORS_CHAMPSIM_HEAD_H
#define FURROW_EXPORT_SIMULATORS_CHAMPSIM_HEAD_H

#include "model/block.h"

/* As in the file. 0 is no register. */
struct champsim_head {
    uint64_t pc;
    uint8_t is_branch, is_taken;
    uint8_t written[2], read[4];
};

struct champsim_instruction {
    /* `pc` lacks the bias, and is in the host's order. `is_taken` is for going on to the block's next
     * instruction. */
    struct champsim_head head;
    bool is_conditional;
    uint8_t string_operands; /* The accesses of each element, 1 or 2; 0 unless it is a string instruction. */
    uint8_t up_to_string;   /* The instructions from this to the next string or the block's end, inclusive. */
    uint8_t lost_registers; /* That found no slot. */
    uint32_t lost_so_far;   /* The same for the block up to this one, inclusive. */
};

/* One for each instruction. The caller frees them. */
struct champsim_instruction *champsim_describe(const struct block *block);

#endif

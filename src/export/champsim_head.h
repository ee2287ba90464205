/* champsim_head.h: the part of a ChampSim record that follows from the instruction alone. Thread safe. */
#ifndef FURROW_EXPORT_CHAMPSIM_HEAD_H
#define FURROW_EXPORT_CHAMPSIM_HEAD_H

#include "trace/block.h"

/* As in the file. 0 is no register. */
struct champsim_head {
    uint64_t pc;
    uint8_t is_branch, is_taken;
    uint8_t written[2], read[4];
};

/* `is_taken` is for going on to the block's next instruction. Returns how many registers found no slot. */
unsigned champsim_describe(const struct block *block, unsigned index, struct champsim_head *head);

#endif

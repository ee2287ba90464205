/* stretch.h: the part of a thread that lies in a window. */
#ifndef FURROW_MODEL_STRETCH_H
#define FURROW_MODEL_STRETCH_H

#include <stdbool.h>
#include <stdint.h>

/* A thread's part of one phase of one window. Each process numbers its own windows, from 0. */
struct stretch {
    uint64_t first_instruction, instructions;
    uint32_t window;
    bool warmup;
};

#endif

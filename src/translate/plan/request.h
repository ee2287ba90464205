/* request.h: what the caller of the translator asks for: which code, in what style, and where it will lie. */
#ifndef FURROW_TRANSLATE_PLAN_REQUEST_H
#define FURROW_TRANSLATE_PLAN_REQUEST_H

#include "guest/abi/hook.h"
#include "translate/decode/decode.h"
#include "translate/plan/advice.h"
#include "translate/plan/style.h"

/* Stores up to INSTRUCTION_MAX_BYTES of the executable bytes at `guest_pc`, and returns how many. */
typedef size_t code_reader(void *context, uint64_t guest_pc, uint8_t *bytes);

/* Stores up to MAX_HOOKS hooks of the instruction at `guest_pc`, and returns how many. */
typedef unsigned hook_finder(void *context, uint64_t guest_pc, const struct decoded_instruction *instruction,
                             struct hook *hooks);

struct translate_request {
    uint64_t guest_pc;
    unsigned features;
    struct style style;
    /* The block's instructions start in this range, and only exits into it get links. */
    uint64_t region_start, region_end;
    bool changeable;  /* The code may be replaced, so each link has a bypass; see LINK_BYPASS_BYTES. */
    bool is_compared; /* It may change at any time, so the block compares its bytes as it goes. */
    uint64_t arena_start, arena_end; /* Where the code will lie. */
    /* A hot block follows a path: the pc offset of each instruction. It may go either way at a branch, and
     * anywhere at an indirect one. Without one, a block is short. */
    const int64_t *path;
    const struct path_advice *advice; /* May be NULL. */
    unsigned path_length;             /* In instructions. */
    bool is_loop;                     /* The path leads back to its start. */
    uint16_t assumed; /* The registers that are known at its entry. Only with a path, and no FEATURE_ENTRY. */
    code_reader *read;
    void *context;
    hook_finder *find_hooks; /* May be NULL. An instruction with hooks starts a block. */
    void *hook_context;
};

#endif

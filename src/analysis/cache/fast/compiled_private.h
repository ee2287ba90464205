/* compiled_private.h: what the routines of compiler.c and their caller in compiled.c agree on. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_COMPILED_PRIVATE_H
#define FURROW_ANALYSIS_CACHE_FAST_COMPILED_PRIVATE_H

#include "analysis/cache/fast/compiled.h"
#include "arch/x86_64/registers.h"

/* A routine takes these registers besides a codegen's. */
enum {
    CHECK_PREDICTORS = REGISTER_RBX, /* The core's. */
    CHECK_NOW = REGISTER_R12,
    CHECK_SPACE = REGISTER_R13,
    CHECK_FIELD = REGISTER_R14, /* What bextr needs to make a bucket's number. */
    CHECK_PLACE = REGISTER_RDX, /* This and the next are scratch. */
    CHECK_TAG = REGISTER_R15,
};

/* A routine finds this from the address of `cells`. */
struct routine_context {
    void (*fall_back)(void);
    struct fast_model *fast;
    uint64_t space;                /* The bits that make an address flat. */
    uint64_t counts[ACCESS_KINDS]; /* Of data accesses. */
    uint64_t cells[CELL_COUNT];
};

/* A *check* is the compiled hit test of one access, or of a few neighbours. If it fails, the routine calls
 * `fall_back` with their lowest address in rax. After that call come a jump back, a byte with their number,
 * and these. */
struct checked_access {
    uint8_t offset, variant;
    uint16_t size_bytes;
} __attribute__((packed));

enum { JUMP_BYTES = 5 };

#endif

/* compiled.h: plays records with routines that try the gates themselves, so that a hit costs about eight
 * instructions, and no column is written. Both sides must be usual, and one row takes all. Private to this
 * folder. */
#ifndef FURROW_ANALYSIS_CACHE_FAST_COMPILED_H
#define FURROW_ANALYSIS_CACHE_FAST_COMPILED_H

#include "analysis/cache/fast/fast.h"
#include "trace/replay/jit/routine_store.h"

/* NULL if the hierarchy does not allow them. */
struct routine_store *probes_store_new(const struct quick *quick);
/* Plays `count` instructions of the running batch, from `instr` on, and adds to the row's `references`. */
void probes_play(struct quick *quick, uint64_t instr, uint64_t count, uint64_t references[DEMAND_KINDS]);

/* The rest is what probes_write.c and probes.c have in common. A routine takes these besides a codegen's. */
enum {
    PROBE_TABLES = REGISTER_RBX, /* The core's gates. */
    PROBE_NOW = REGISTER_R12,
    PROBE_SPACE = REGISTER_R13,
    PROBE_FIELD = REGISTER_R14, /* What bextr needs to make a bucket's number. */
    PROBE_PLACE = REGISTER_RDX, /* This and the next are scratch. */
    PROBE_TAG = REGISTER_R15,
};

/* Routines find it by its cells. */
struct prober {
    void (*fall_back)(void);
    struct quick *quick;
    uint64_t space;                /* Its bits. */
    uint64_t counts[ACCESS_KINDS]; /* Of data accesses. */
    uint64_t cells[CELL_COUNT];
};

/* A probe stands for one access, or for a few neighbours. If it fails, the routine calls `fall_back` with
 * their lowest address in rax. After that call come a jump back, a byte with their number, and these. */
struct probed_access {
    uint8_t offset, variant;
    uint16_t size_bytes;
} __attribute__((packed));

enum { PROBE_JUMP_BYTES = 5 };

#endif

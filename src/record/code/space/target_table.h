/* target_table.h: what a region knows about each pc that code may branch to: its blocks, and the links that
 * wait for one. All zeros is an empty table. */
#ifndef FURROW_RECORD_CODE_SPACE_TARGET_TABLE_H
#define FURROW_RECORD_CODE_SPACE_TARGET_TABLE_H

#include "base/bytes.h"

/* One guest pc in one mode. Blocks go by their log ids, and 0 is none. */
struct target {
    uint64_t key;            /* 0 marks an empty place. */
    uint32_t block;          /* The short one. */
    uint32_t versions;       /* The first of the hot ones. */
    uint32_t waiting;        /* The first of the links that lead here and are not aimed yet, from 1; or 0. */
    uint8_t wanted_features; /* By those links. */
    uint8_t changes;         /* Of the code there, until it counts as unsteady. */
};

/* Links to it are not worth aiming, and go through each process's own branch table. */
static inline bool target_is_unsteady(const struct target *target)
{
    return target->changes >= 16;
}

struct target_table {
    struct target *targets;
    uint32_t count, capacity;
    struct buffer waiting_links;
};

/* Never 0, because the top bits of an address that can be run are all alike. */
static inline uint64_t target_key(uint64_t guest_pc, unsigned mode)
{
    return guest_pc ^ (uint64_t)(mode + 1) << 60;
}

void target_table_clear(struct target_table *table);
/* Adds the target if need be. It is valid until another is added. */
struct target *target_table_at(struct target_table *table, uint64_t key);

/* A link goes by a number of the caller's. Pop only while some are waiting. */
void target_table_push_link(struct target_table *table, struct target *target, uint32_t link_number);
uint32_t target_table_pop_link(const struct target_table *table, struct target *target);

#endif

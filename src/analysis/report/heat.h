/* heat.h: data accesses by address and time, from a random sample of bounded size. Time is the instructions
 * of all threads in the order of the scan. Use a map from one thread at a time. */
#ifndef FURROW_ANALYSIS_REPORT_HEAT_H
#define FURROW_ANALYSIS_REPORT_HEAT_H

#include "select/scan.h"

enum { HEAT_COLUMNS = 300, HEAT_ROW_OBJECTS = 3 };

/* Unused places have no samples. */
struct heat_object {
    const char *name;
    uint32_t samples;
};

/* A band of addresses. Memory that was not touched takes no room, and busy memory takes more than idle. */
struct heat_row {
    uint64_t first, last; /* Flat addresses, as in references.h. */
    bool after_gap;       /* It lies far from the row before, or in another process. */
    uint32_t samples, writes;
    struct heat_object objects[HEAT_ROW_OBJECTS]; /* Most samples first. */
    uint32_t cells[HEAT_COLUMNS];
};

struct heat {
    uint64_t instructions; /* That the columns share out. */
    unsigned columns;
    uint64_t period; /* A sample stands for so many accesses. */
    uint64_t column_ns[HEAT_COLUMNS];
    GArray *rows; /* Of struct heat_row, lowest address first; empty until it is finished. */

    GArray *samples;
    GPtrArray *names; /* By one more than an origin's id. */
    GRand *random;
    uint64_t skip; /* Accesses before the next sample. */
    unsigned columns_dated;
};

void heat_init(struct heat *heat, uint64_t instructions);
void heat_clear(struct heat *heat);

/* `position` is the number of instructions before the piece. */
void heat_add(struct heat *heat, struct objects *objects, const struct piece *piece, uint64_t position);
void heat_finish(struct heat *heat);

#endif

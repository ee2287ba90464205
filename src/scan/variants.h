/* variants.h: gives the accesses of a batch their enum access_variant. */
#ifndef FURROW_SCAN_VARIANTS_H
#define FURROW_SCAN_VARIANTS_H

#include "scan/scan.h"

/* Starts as all zeros. */
struct variants {
    uint8_t column[ACCESS_BATCH_CAPACITY + 8];
    uint8_t of_last[ACCESS_KINDS]; /* By kind, for the latest instruction; 0 where it is the kind. */
};

/* The column for the batch, or NULL if each variant is the kind. It is valid until the next call. */
const uint8_t *variants_of_batch(struct variants *variants, const struct batch *batch);

#endif

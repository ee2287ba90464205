/* differences.h: packs the differences between a column's residuals.
 *
 * A difference is packed as its zigzag, after the column's shift, in 1 to 8 bytes: the lowest set bit of the
 * first byte gives their number, and the bits above it the value. One that does not fit is a zero byte and
 * then the plain 8 bytes. */
#ifndef FURROW_TRACE_CODEC_VALUES_DIFFERENCES_H
#define FURROW_TRACE_CODEC_VALUES_DIFFERENCES_H

#include "base/bytes.h"

enum {
    PACKED_MAX_BYTES = 9,
    PACKED_SLACK_BYTES = 32,  /* This much may be read past the last packed byte. */
    PACKING_SLACK_BYTES = 64, /* This much may be written past it. */
    RESIDUALS_SLACK = 8,      /* This many may be read past the last residual. */
};

/* The bits in which the residuals are not all alike. */
uint64_t differences_bits(const uint64_t *residuals, size_t count);

/* Packs the differences between `count` residuals, which the shift must not cut. Returns the end. */
uint8_t *differences_pack(const uint64_t *residuals, size_t count, unsigned shift, uint8_t *out);

/* Fills in the residuals after the first. False unless that takes just the bytes of `in`. */
bool differences_unpack(uint64_t *residuals, size_t count, unsigned shift, struct cursor in);

#endif

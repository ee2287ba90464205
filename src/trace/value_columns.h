/* value_columns.h: what the two halves of the value codec share.
 *
 * A difference is packed as its zigzag, after the column's shift, in 1 to 8 bytes: the lowest set bit of the
 * first byte gives their number, and the bits above it the value. One that does not fit, or that the shift
 * would cut, is a zero byte and then the plain 8 bytes. */
#ifndef FURROW_TRACE_VALUE_COLUMNS_H
#define FURROW_TRACE_VALUE_COLUMNS_H

#include "trace/cpu.h"
#include "trace/value_codec.h"

enum {
    PACKED_MAX_BYTES = 9,
    PACKED_ZERO = 1,
    FORM_CONSTANT = 64, /* In place of a shift. */
    FORM_FOLLOWS = 128, /* Added if a distance follows. */
    RECENT_FIRSTS = 16, /* A column's first gap is stored relative to one of this many earlier ones. */
    NEAR_FIRST = 128,
    BATCH_STEPS = 128,
    BATCH_SITES = BATCH_STEPS * BLOCK_MAX_VALUES,
    SITES_AT_ONCE = 8,
};

/* Returns how many values each site has, and prepares list_sites. */
const uint32_t *count_site_values(struct value_codec *codec, const struct records *records);

/* Lists the site of each value in a batch of records, and returns their number. A loop over each record's
 * values would mispredict, so this writes too many and then steps back. */
HOT_BODY size_t list_sites(const struct value_codec *codec, const struct records *records,
                           uint32_t first_step, uint32_t sites[BATCH_SITES])
{
    const uint32_t *spans = (const uint32_t *)codec->spans.bytes;
    const uint32_t *end = records->steps + MIN(first_step + BATCH_STEPS, records->step_count);
    uint32_t *out = sites;
    for (const uint32_t *step = records->steps + first_step; step < end; step++) {
        uint32_t first_site = spans[*step] >> 4, value_count = spans[*step] & 15;
        for (size_t k = 0; k < SITES_AT_ONCE; k++)
            out[k] = first_site + (uint32_t)k;
        for (size_t k = SITES_AT_ONCE; k < value_count; k++)
            out[k] = first_site + (uint32_t)k;
        out += value_count;
    }
    return (size_t)(out - sites);
}

/* A column's distance, in the form that needs no branch. */
struct following {
    int32_t offset; /* Minus the distance. */
    int32_t mask;   /* 0 if it follows nothing, else all ones. */
};

HOT_BODY struct following following_at(uint8_t distance)
{
    return (struct following){-distance, distance ? -1 : 0};
}

/* Zeros lie before a chunk's first value. */
HOT_BODY uint64_t followed_value(const uint64_t *value, struct following following)
{
    return value[following.offset] & (uint64_t)(int64_t)following.mask;
}

/* Reads PACKED_MAX_BYTES, and stores how many of them count. */
HOT_BODY uint64_t unpack(const uint8_t *in, unsigned shift, size_t *length)
{
    uint64_t word = load_u64(in);
    if (G_UNLIKELY((uint8_t)word == 0)) {
        *length = PACKED_MAX_BYTES;
        return load_u64(in + 1);
    }
    *length = (size_t)__builtin_ctzll(word) + 1;
    return unzigzag(word << (64 - 8 * *length) >> (64 - 7 * *length)) << shift;
}

/* Moves `first` to the front. It takes the place of its base if that is near, else of the oldest. */
static inline void remember_first(uint64_t recent[RECENT_FIRSTS], unsigned base, uint64_t first)
{
    unsigned leaving = zigzag(first - recent[base]) < NEAR_FIRST ? base : RECENT_FIRSTS - 1;
    memmove(recent + 1, recent, leaving * sizeof *recent);
    recent[0] = first;
}

#endif

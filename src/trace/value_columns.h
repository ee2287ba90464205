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
};

/* How many values each site has. The array lies in the codec. */
const uint32_t *count_site_values(struct value_codec *codec, const struct records *records);

/* A column's distance, in the form that needs no branch. */
struct following {
    int64_t mask;   /* 0 if it follows nothing, else all ones. */
    int64_t offset; /* Minus the distance. */
};

HOT_BODY struct following following_at(uint8_t distance)
{
    return (struct following){distance ? -1 : 0, -distance};
}

/* Zeros lie before a chunk's first value. */
HOT_BODY uint64_t followed_value(const uint64_t *value, struct following following)
{
    return value[following.offset] & (uint64_t)following.mask;
}

/* May read PACKED_MAX_BYTES, and moves `*in` past those that count. */
HOT_BODY uint64_t unpack(const uint8_t **in, uint64_t shift)
{
    static const uint64_t masks[] = {0xff,         0xffff,         0xffffff,         0xffffffff,
                                     0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};
    const uint8_t *at = *in;
    uint64_t word = load_u64(at);
    if (G_UNLIKELY((uint8_t)word == 0)) {
        *in = at + PACKED_MAX_BYTES;
        return load_u64(at + 1);
    }
    size_t extra_bytes = (unsigned)__builtin_ctzll(word);
    *in = at + extra_bytes + 1;
    return unzigzag((word & masks[extra_bytes]) >> (extra_bytes + 1)) << shift;
}

/* Moves `first` to the front. It takes the place of its base if that is near, else of the oldest. */
static inline void remember_first(uint64_t recent[RECENT_FIRSTS], unsigned base, uint64_t first)
{
    unsigned leaving = zigzag(first - recent[base]) < NEAR_FIRST ? base : RECENT_FIRSTS - 1;
    memmove(recent + 1, recent, leaving * sizeof *recent);
    recent[0] = first;
}

#endif

/* value_columns.h: what the two halves of the value codec share.
 *
 * The residuals of all columns lie end to end in one array. A load slot's *place* says where in it the load
 * slot's next value belongs, and what that value follows. The places of a block's load slots are one or two
 * vectors, so a record takes all of its own at once, and no loop over values has to wait for the value
 * before. */
#ifndef FURROW_TRACE_CODEC_VALUES_VALUE_COLUMNS_H
#define FURROW_TRACE_CODEC_VALUES_VALUE_COLUMNS_H

#include "trace/codec/values/value_codec.h"

enum {
    FORM_CONSTANT = 64, /* In place of a shift. */
    FORM_ANCHORED = 65, /* Added to a shift below 63. */
    FORM_FOLLOWS = 128, /* Added if a distance follows. */
    RECENT_FIRSTS = 16, /* A column's first residual is stored relative to one of this many earlier ones. */
    NEAR_FIRST = 128,
    SMALL_FIRST_BITS = 21,
    NEAR_DISTANCE = 16,

    /* A place is index << PLACE_SHIFT | PLACE_MOVES | distance. Without the flag its index stays. */
    PLACE_MOVES = 256,
    PLACE_SHIFT = 9,
    BATCH_STEPS = 128,
    BATCH_PLACES = BATCH_STEPS * BLOCK_MAX_VALUES + VALUES_SLACK,
};

struct value_column {
    uint32_t load_slot, count;
    bool is_anchored; /* For the encoder. */
};

/* The load slots that have values. The arrays lie in the codec. */
struct column_layout {
    struct value_column *columns;
    uint32_t column_count;
    uint64_t value_count;
    const uint32_t *spans; /* By edge: its first load slot * 2 + its number of values. */
    uint32_t *places;      /* By load slot. They start as the counts, and are for the caller to set. */
};

struct column_layout values_lay_out(struct value_codec *codec, const struct records *records);

/* `bits` in each of the first `count` lanes of the group, which counts from 0. */
#define FIRST_LANES(bits, count, group)                                                                      \
    (*(const lanes *)(lane_masks + VALUES_SLACK + (size_t)(group)*VALUES_AT_ONCE - (count)) & (bits))
extern const uint32_t lane_masks[2 * VALUES_SLACK];

HOT_BODY size_t list_places_by(const struct column_layout layout, const struct records *records,
                               uint32_t first_step, uint32_t *out, bool is_sparse)
{
    const uint32_t *end = records->steps + MIN(first_step + BATCH_STEPS, records->step_count);
    size_t total = 0;
    for (const uint32_t *step = records->steps + first_step; step < end; step++) {
        size_t span = layout.spans[*step], count = span & 15;
        if (is_sparse && G_LIKELY(count == 0))
            continue;
        lanes *places = (lanes *)(layout.places + (span - count) / 2), *listed = (lanes *)(out + total);
        lanes first = places[0];
        listed[0] = first;
        places[0] = first + 2 * (first & FIRST_LANES(PLACE_MOVES, count, 0));
        if (G_UNLIKELY(count > VALUES_AT_ONCE)) {
            lanes second = places[1];
            listed[1] = second;
            places[1] = second + 2 * (second & FIRST_LANES(PLACE_MOVES, count, 1));
        }
        total += count;
    }
    return total;
}

/* Lists the place of each value in a batch of records, and returns their number. */
HOT_BODY size_t list_places(const struct column_layout layout, const struct records *records,
                            uint32_t first_step, uint32_t *out)
{
    return records_are_sparse(layout.value_count, records->step_count)
               ? list_places_by(layout, records, first_step, out, true)
               : list_places_by(layout, records, first_step, out, false);
}

/* The values of a batch of records: where each one's residual lies, and the value that it follows. */
struct value_batch {
    size_t count;
    uint32_t residuals[BATCH_PLACES];
    int32_t followed[BATCH_PLACES]; /* Zeros lie before the chunk's first value. */
};

/* `position` is that of the batch's first value. */
HOT_BODY void list_batch(const struct column_layout layout, const struct records *records,
                         uint32_t first_step, size_t position, struct value_batch *batch)
{
    size_t count = batch->count = list_places(layout, records, first_step, batch->residuals);
    lanes positions = (lanes){0, 1, 2, 3, 4, 5, 6, 7} + (uint32_t)position;
    for (size_t i = 0; i < count; i += VALUES_AT_ONCE, positions += VALUES_AT_ONCE) {
        lanes places = *(lanes *)(batch->residuals + i), distances = places & UINT8_MAX;
        *(lanes *)(batch->residuals + i) = places >> PLACE_SHIFT;
        *(lanes *)(batch->followed + i) = (positions - distances) | (lanes)(distances == 0);
    }
}

/* What an anchored column's differences are from. Small residuals stand for themselves, so that a sequence
 * looks the same in every column that has it. */
static inline uint64_t column_anchor(uint64_t first, unsigned shift)
{
    return zigzag((uint64_t)((int64_t)first >> shift)) >> SMALL_FIRST_BITS
               ? first
               : first & ((UINT64_C(1) << shift) - 1);
}

/* Moves `first` to the front. It takes the place of its base if that is near, else of the oldest. */
static inline void remember_first(uint64_t recent[RECENT_FIRSTS], unsigned base, uint64_t first)
{
    unsigned leaving = zigzag(first - recent[base]) < NEAR_FIRST ? base : RECENT_FIRSTS - 1;
    memmove(recent + 1, recent, leaving * sizeof *recent);
    recent[0] = first;
}

/* value_survey.c: gives each column's place the method that seems best, and perhaps PLACE_MOVES. */
void values_survey(struct value_codec *codec, const struct column_layout *layout,
                   const struct records *records, enum compression compression);

/* value_avx512.c. The first is only for distances of at most NEAR_DISTANCE. */
void values_scatter_near(const struct column_layout *layout, const struct records *records,
                         uint64_t *residuals);
void values_put_firsts_at_once(struct buffer *section, const struct column_layout *layout,
                               const uint64_t *residuals);

#endif

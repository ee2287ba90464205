/* value_encode.c: sorts the values into columns of residuals, and packs each. */
#include "trace/codec/values/differences.h"
#include "trace/codec/values/value_columns.h"
#include "trace/file/section.h"

enum { HURRIED_LEVEL = -12 }; /* Of zstd. */

/* The hot loop. */
HOT_BODY void scatter_body(const struct column_layout *layout, const struct records *records,
                           uint64_t *residuals)
{
    struct value_batch batch;
    const uint64_t *values = records->values, *value = values;
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        list_batch(*layout, records, step, (size_t)(value - values), &batch);
        size_t count = batch.count;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(residuals + batch.residuals[i] + RESIDUALS_SLACK);
            residuals[batch.residuals[i]] = value[i] - values[batch.followed[i]];
        }
        value += count;
    }
}
HOT_FUNCTION(scatter,
             (const struct column_layout *layout, const struct records *records, uint64_t *residuals),
             (layout, records, residuals))

static void put_first_residual(struct buffer *out, uint64_t recent[RECENT_FIRSTS], uint64_t first)
{
    uint64_t best_key = UINT64_MAX;
    for (uint64_t i = 0; i < RECENT_FIRSTS; i++) {
        uint64_t key =
            zigzag(first - recent[i]) * RECENT_FIRSTS + i; /* Only the choice suffers by overflow. */
        best_key = MIN(best_key, key);
    }
    uint8_t best = best_key % RECENT_FIRSTS;
    buffer_put_byte(out, best);
    buffer_put_signed(out, first - recent[best]);
    remember_first(recent, best, first);
}

static void put_column(struct value_codec *codec, const uint64_t *residuals, uint32_t count, uint8_t distance)
{
    uint64_t bits = differences_bits(residuals, count);
    unsigned shift = bits ? (unsigned)__builtin_ctzll(bits) : FORM_CONSTANT;
    buffer_put_byte(&codec->forms, (uint8_t)(shift | (distance ? FORM_FOLLOWS : 0)));
    if (distance)
        buffer_put_byte(&codec->forms, distance);
    if (!bits)
        return;
    uint8_t *start =
        buffer_reserve(&codec->differences, (size_t)count * PACKED_MAX_BYTES + PACKED_SLACK_BYTES);
    size_t size_bytes = (size_t)(differences_pack(residuals, count, shift, start) - start);
    codec->differences.size += size_bytes;
    buffer_put_number(&codec->forms, size_bytes - (count - 1));
}

void values_encode(struct value_codec *codec, const struct records *records, enum compression compression,
                   struct buffer *body)
{
    struct column_layout layout = values_lay_out(codec, records);
    const struct value_column *end = layout.columns + layout.column_count;
    values_survey(codec, &layout, records, compression);
    uint32_t index = 0;
    for (const struct value_column *column = layout.columns; column < end; index += column++->count)
        layout.places[column->load_slot] |= index << PLACE_SHIFT | PLACE_MOVES;
    uint64_t *residuals = buffer_as_array(&codec->residuals, index + RESIDUALS_SLACK, sizeof *residuals);
    scatter(&layout, records, residuals);

    uint64_t recent[RECENT_FIRSTS] = {0};
    codec->forms.size = codec->first_residuals.size = codec->differences.size = 0;
    for (const struct value_column *column = layout.columns; column < end; residuals += column++->count) {
        put_first_residual(&codec->first_residuals, recent, residuals[0]);
        if (column->count > 1)
            put_column(codec, residuals, column->count, (uint8_t)layout.places[column->load_slot]);
    }
    section_put(body, SECTION_COLUMN_FORMS, &codec->forms, section_level(compression));
    section_put(body, SECTION_FIRST_RESIDUALS, &codec->first_residuals, section_level(compression));
    section_put(body, SECTION_DIFFERENCES, &codec->differences,
                codec->hurries ? HURRIED_LEVEL : section_level(compression));
}

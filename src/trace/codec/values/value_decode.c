/* value_decode.c: unpacks each column's residuals, and gathers them into the order of the records. A constant
 * column has just one. */
#include "trace/codec/values/differences.h"
#include "trace/codec/values/value_columns.h"
#include "trace/file/section.h"

struct sections {
    struct cursor forms, first_residuals, differences;
};

/* The differences were added up, but each was from the anchor. */
static void undo_sums(uint64_t *residuals, uint32_t count, unsigned shift)
{
    uint64_t before = residuals[0], anchor = column_anchor(before, shift);
    for (uint32_t i = 1; i < count; i++) {
        uint64_t sum = residuals[i];
        residuals[i] = anchor + sum - before;
        before = sum;
    }
}

/* Returns the column's place, less its index. */
static uint32_t read_column(struct sections *in, uint32_t count, uint64_t recent[RECENT_FIRSTS],
                            uint64_t *residuals)
{
    unsigned base = (unsigned)cursor_at_most(&in->first_residuals, RECENT_FIRSTS - 1);
    residuals[0] = recent[base] + cursor_signed(&in->first_residuals);
    remember_first(recent, base, residuals[0]);

    unsigned form = count > 1 ? cursor_byte(&in->forms) : FORM_CONSTANT, shift = form % FORM_FOLLOWS;
    uint32_t distance = form & FORM_FOLLOWS ? cursor_byte(&in->forms) : 0;
    if (shift == FORM_CONSTANT)
        return distance;
    uint64_t surplus_bytes = cursor_at_most(&in->forms, (uint64_t)(count - 1) * (PACKED_MAX_BYTES - 1));
    struct cursor stored = cursor_take(&in->differences, count - 1 + surplus_bytes);
    in->forms.failed |= !differences_unpack(residuals, count, shift % FORM_ANCHORED, stored);
    if (shift >= FORM_ANCHORED)
        undo_sums(residuals, count, shift - FORM_ANCHORED);
    return distance | PLACE_MOVES;
}

static bool read_columns(struct value_codec *codec, struct cursor body, const struct column_layout *layout,
                         uint64_t *residuals)
{
    struct sections in = {
        section_get(body, SECTION_COLUMN_FORMS, CHUNK_MAX_SECTION_BYTES, &codec->forms),
        section_get(body, SECTION_FIRST_RESIDUALS, CHUNK_MAX_SECTION_BYTES, &codec->first_residuals),
        section_get(body, SECTION_DIFFERENCES, CHUNK_MAX_SECTION_BYTES, &codec->differences),
    };
    uint64_t recent[RECENT_FIRSTS] = {0};
    for (uint32_t i = 0, index = 0; i < layout->column_count; i++) {
        struct value_column column = layout->columns[i];
        uint32_t place = read_column(&in, column.count, recent, residuals + index);
        layout->places[column.load_slot] = place | index << PLACE_SHIFT;
        index += place & PLACE_MOVES ? column.count : 1;
    }
    return cursor_finished(&in.forms) && cursor_finished(&in.first_residuals) &&
           cursor_finished(&in.differences);
}

/* The hot loop. */
HOT_BODY void gather_body(const struct column_layout *layout, struct records *records,
                          const uint64_t *residuals)
{
    struct value_batch batch;
    uint64_t *values = records->values, *value = values;
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        list_batch(*layout, records, step, (size_t)(value - values), &batch);
        size_t count = batch.count;
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(residuals + batch.residuals[i] + RESIDUALS_SLACK);
            value[i] = residuals[batch.residuals[i]] + values[batch.followed[i]];
        }
        value += count;
    }
}
HOT_FUNCTION(gather, (const struct column_layout *layout, struct records *records, const uint64_t *residuals),
             (layout, records, residuals))

bool values_decode(struct value_codec *codec, struct cursor body, struct records *records)
{
    struct column_layout layout = values_lay_out(codec, records);
    if (layout.value_count > CHUNK_MAX_VALUES)
        return false;
    uint64_t *residuals =
        buffer_as_array(&codec->residuals, layout.value_count + RESIDUALS_SLACK, sizeof *residuals);
    if (!read_columns(codec, body, &layout, residuals))
        return false;
    records->value_count = (uint32_t)layout.value_count;
    records_reserve_values(records, records->value_count);
    gather(&layout, records, residuals);
    memset(records->values + records->value_count, 0, VALUES_SLACK * sizeof *records->values);
    return true;
}

#include "trace/section.h"
#include "trace/value_columns.h"

/* To need no branch, a column's first value, and all of a constant one, read a difference of 0 at offset 0.
 */
struct column {
    uint64_t gap; /* The latest value, less the one that it follows. */
    uint32_t at;  /* The next difference. */
    uint32_t end; /* Where `at` must be in the end. */
    struct following following;
    uint32_t moving;  /* All ones while differences are to be read, else 0. */
    int16_t changing; /* What `moving` becomes after the first value. */
    uint16_t shift;
};

static bool start_columns(struct cursor forms, struct cursor firsts, size_t difference_bytes,
                          uint32_t site_count, const uint32_t *counts, struct column *columns)
{
    uint64_t recent[RECENT_FIRSTS] = {0}, at = 1;
    for (uint32_t site = 0; site < site_count && at <= difference_bytes + 1;
         columns[site++].end = (uint32_t)at) {
        struct column *column = &columns[site];
        *column = (struct column){.at = (uint32_t)at};
        if (counts[site] == 0)
            continue;
        unsigned base = (unsigned)cursor_at_most(&firsts, RECENT_FIRSTS - 1);
        column->gap = recent[base] + cursor_signed(&firsts);
        remember_first(recent, base, column->gap);

        unsigned form = counts[site] > 1 ? cursor_byte(&forms) : FORM_CONSTANT, shift = form % FORM_FOLLOWS;
        column->following = following_at(form & FORM_FOLLOWS ? cursor_byte(&forms) : 0);
        forms.failed |= shift > FORM_CONSTANT;
        if (shift < FORM_CONSTANT) {
            column->shift = (uint16_t)shift;
            column->changing = -1;
            at += counts[site] - 1 + cursor_at_most(&forms, difference_bytes);
        }
    }
    return at == difference_bytes + 1 && cursor_finished(&forms) && cursor_finished(&firsts);
}

/* `bytes` is a packed zero, the differences, and slack. A column that overruns its end stops just behind it.
 */
HOT_BODY void unpack_columns_body(struct value_codec *codec, struct records *records, const uint8_t *bytes)
{
    struct column *columns = (struct column *)codec->columns.bytes;
    uint32_t sites[BATCH_SITES];
    uint64_t *value = records->values;
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        size_t count = list_sites(codec, records, step, sites);
        for (size_t i = 0; i < count; i++) {
            struct column *column = &columns[sites[i]];
            size_t length;
            column->gap += unpack(bytes + (column->at & column->moving), column->shift, &length);
            column->at = MIN(column->at + ((uint32_t)length & column->moving), column->end + 1);
            column->moving = (uint32_t)column->changing;
            value[i] = column->gap + followed_value(value + i, column->following);
        }
        value += count;
    }
}
HOT_FUNCTION(unpack_columns, (struct value_codec * codec, struct records *records, const uint8_t *bytes),
             (codec, records, bytes))

bool values_decode(struct value_codec *codec, struct cursor body, struct records *records)
{
    const uint32_t *counts = count_site_values(codec, records);
    records->value_count = 0;
    for (uint32_t site = 0; site < records->site_count; site++)
        records->value_count += counts[site];
    if (records->value_count > CHUNK_MAX_VALUES)
        return false;

    struct cursor forms = section_get(body, SECTION_COLUMN_FORMS, CHUNK_MAX_SECTION_BYTES, &codec->forms);
    struct cursor firsts = section_get(body, SECTION_FIRST_GAPS, CHUNK_MAX_SECTION_BYTES, &codec->first_gaps);
    struct cursor differences =
        section_get(body, SECTION_DIFFERENCES, CHUNK_MAX_SECTION_BYTES, &codec->differences);
    struct column *columns = buffer_as_array(&codec->columns, records->site_count, sizeof *columns);
    if (differences.failed ||
        !start_columns(forms, firsts, cursor_left(&differences), records->site_count, counts, columns))
        return false;

    codec->scattered.size = 0;
    buffer_put_byte(&codec->scattered, PACKED_ZERO);
    buffer_put(&codec->scattered, differences.at, cursor_left(&differences) + SECTION_SLACK_BYTES);
    records_reserve_values(records, records->value_count);
    unpack_columns(codec, records, codec->scattered.bytes);
    memset(records->values + records->value_count, 0, VALUES_SLACK * sizeof *records->values);
    for (uint32_t site = 0; site < records->site_count; site++) {
        if (columns[site].at != columns[site].end)
            return false;
    }
    return true;
}

/* value_decode.c: gives every value a packed difference, so that the hot loop has no cases: zeros are filled
 * in for a column's first value, and for all of a constant one. */
#include "trace/section.h"
#include "trace/value_columns.h"

enum { BATCH_STEPS = 128 };

struct column {
    uint64_t gap; /* The latest value, less the one that it follows. */
    const uint8_t *in, *end;
    struct following following;
    uint64_t shift;
};

struct sections {
    struct cursor forms, first_gaps, differences;
};

/* Lays the column's differences out at `out`. */
static struct column read_column(struct sections *in, uint32_t count, uint64_t recent[RECENT_FIRSTS],
                                 uint8_t *out)
{
    unsigned base = (unsigned)cursor_at_most(&in->first_gaps, RECENT_FIRSTS - 1);
    struct column column = {.gap = recent[base] + cursor_signed(&in->first_gaps), .in = out};
    remember_first(recent, base, column.gap);

    unsigned form = count > 1 ? cursor_byte(&in->forms) : FORM_CONSTANT, shift = form % FORM_FOLLOWS;
    column.following = following_at(form & FORM_FOLLOWS ? cursor_byte(&in->forms) : 0);
    in->forms.failed |= shift > FORM_CONSTANT;
    if (shift >= FORM_CONSTANT) {
        memset(out, PACKED_ZERO, count);
        column.end = out + count;
        return column;
    }
    uint64_t surplus_bytes = cursor_at_most(&in->forms, (uint64_t)(count - 1) * (PACKED_MAX_BYTES - 1));
    struct cursor stored = cursor_take(&in->differences, count - 1 + surplus_bytes);
    out[0] = PACKED_ZERO;
    memcpy(out + 1, stored.at, cursor_left(&stored));
    column.end = out + 1 + cursor_left(&stored);
    column.shift = shift;
    return column;
}

/* The memory has PACKED_MAX_BYTES for every value, so a column that overruns its end still stays inside. */
static bool read_columns(struct value_codec *codec, struct cursor body, const struct records *records,
                         const uint32_t *counts)
{
    struct sections in = {
        section_get(body, SECTION_COLUMN_FORMS, CHUNK_MAX_SECTION_BYTES, &codec->forms),
        section_get(body, SECTION_FIRST_GAPS, CHUNK_MAX_SECTION_BYTES, &codec->first_gaps),
        section_get(body, SECTION_DIFFERENCES, CHUNK_MAX_SECTION_BYTES, &codec->differences),
    };
    struct column *columns = buffer_as_array(&codec->columns, records->site_count, sizeof *columns);
    uint8_t *out = buffer_as_array(&codec->scattered, records->value_count, PACKED_MAX_BYTES);
    uint64_t recent[RECENT_FIRSTS] = {0};
    for (uint32_t site = 0; site < records->site_count; site++) {
        columns[site] = counts[site] ? read_column(&in, counts[site], recent, out) : (struct column){0};
        out += counts[site] ? columns[site].end - columns[site].in : 0;
    }
    return cursor_finished(&in.forms) && cursor_finished(&in.first_gaps) && cursor_finished(&in.differences);
}

/* Lists the site of each value in a batch of records, and returns their number. */
HOT_BODY size_t list_sites(const struct records *records, uint32_t first_step, uint32_t *sites)
{
    const struct edge *edges = records->edges;
    const uint32_t *end = records->steps + MIN(first_step + BATCH_STEPS, records->step_count);
    size_t count = 0;
    for (const uint32_t *step = records->steps + first_step; step < end; step++) {
        size_t value_count = edges[*step].value_count;
        list_record_sites(sites + count, edges[*step].first_site, value_count);
        count += value_count;
    }
    return count;
}

HOT_BODY void unpack_columns_body(struct column *columns, struct records *records)
{
    uint32_t sites[BATCH_STEPS * BLOCK_MAX_VALUES + VALUES_SLACK];
    uint64_t *value = records->values;
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        const uint32_t *end = sites + list_sites(records, step, sites);
        for (const uint32_t *site = sites; site < end; site++, value++) {
            struct column *column = &columns[*site];
            column->gap += unpack(&column->in, column->shift);
            *value = column->gap + followed_value(value, column->following);
        }
    }
}
HOT_FUNCTION(unpack_columns, (struct column * columns, struct records *records), (columns, records))

bool values_decode(struct value_codec *codec, struct cursor body, struct records *records)
{
    const uint32_t *counts = count_site_values(codec, records);
    records->value_count = 0;
    for (uint32_t site = 0; site < records->site_count; site++)
        records->value_count += counts[site];
    if (records->value_count > CHUNK_MAX_VALUES || !read_columns(codec, body, records, counts))
        return false;

    struct column *columns = (struct column *)codec->columns.bytes;
    records_reserve_values(records, records->value_count);
    unpack_columns(columns, records);
    memset(records->values + records->value_count, 0, VALUES_SLACK * sizeof *records->values);
    for (uint32_t site = 0; site < records->site_count; site++) {
        if (columns[site].in != columns[site].end)
            return false;
    }
    return true;
}

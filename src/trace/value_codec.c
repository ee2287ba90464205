#include "trace/value_codec.h"

#include "trace/section.h"

enum { BATCH_STEPS = 256, SITES_AT_ONCE = 8, PACKED_MAX_BYTES = 9 };
enum { FORM_CONSTANT = 64 };

/* Sets positions[site] to where its column starts, with the end of the last behind them. */
static uint32_t *place_columns(struct value_codec *codec, const struct records *records)
{
    uint32_t *positions = buffer_as_array(&codec->positions, records->site_count + 1, sizeof(uint32_t));
    memset(positions, 0, (records->site_count + 1) * sizeof(uint32_t));
    for (uint32_t i = 0; i < records->edge_count; i++) {
        const struct edge *edge = &records->edges[i];
        for (unsigned k = 0; edge->runs && k < edge->value_count; k++)
            positions[edge->first_site + k + 1] += edge->runs;
    }
    for (uint32_t site = 0; site < records->site_count; site++)
        positions[site + 1] += positions[site];
    return positions;
}

/* Lists the site of each value in a batch of records, and returns their number. A loop over each record's
 * values would mispredict, so this writes too many and then steps back. */
static size_t list_sites(const struct records *records, uint32_t first_step, uint32_t *sites)
{
    const struct edge *edges = records->edges;
    const uint32_t *end = records->steps + MIN(first_step + BATCH_STEPS, records->step_count);
    size_t count = 0;
    for (const uint32_t *step = records->steps + first_step; step < end; step++) {
        uint32_t first_site = edges[*step].first_site, value_count = edges[*step].value_count;
        for (uint32_t k = 0; k < SITES_AT_ONCE; k++)
            sites[count + k] = first_site + k;
        for (uint32_t k = SITES_AT_ONCE; k < value_count; k++)
            sites[count + k] = first_site + k;
        count += value_count;
    }
    return count;
}

static inline uint8_t *put_packed(uint8_t *out, uint64_t value)
{
    unsigned extra = (unsigned)(63 - __builtin_clzll(value | 1)) * 37 >> 8;
    if (extra >= 8) {
        *out = 0;
        store_u64(out + 1, value);
        return out + 9;
    }
    store_u64(out, (value * 2 + 1) << extra);
    return out + extra + 1;
}

void values_encode(struct value_codec *codec, const struct records *records, enum compression compression,
                   struct buffer *body)
{
    uint32_t *positions = place_columns(codec, records);
    uint64_t *columns = buffer_as_array(&codec->columns, records->value_count, sizeof(uint64_t));
    const uint64_t *value = records->values;
    uint32_t sites[BATCH_STEPS * BLOCK_MAX_VALUES];
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        size_t count = list_sites(records, step, sites);
        for (size_t i = 0; i < count; i++)
            columns[positions[sites[i]]++] = *value++;
    }
    codec->forms.size = codec->first_values.size = 0;
    uint8_t *out = buffer_as_array(&codec->differences, records->value_count, PACKED_MAX_BYTES);
    uint64_t first = 0;
    for (uint32_t site = 0, start = 0; site < records->site_count; start = positions[site++]) {
        const uint64_t *column = columns + start;
        uint32_t count = positions[site] - start;
        if (count == 0)
            continue;
        buffer_put_signed(&codec->first_values, column[0] - first);
        first = column[0];
        if (count == 1)
            continue;
        uint64_t changed = 0;
        for (uint32_t i = 1; i < count; i++)
            changed |= column[i] ^ first;
        unsigned shift = changed ? (unsigned)__builtin_ctzll(changed) : FORM_CONSTANT;
        buffer_put_byte(&codec->forms, (uint8_t)shift);
        for (uint32_t i = 1; changed && i < count; i++)
            out = put_packed(out, zigzag((uint64_t)((int64_t)(column[i] - column[i - 1]) >> shift)));
    }
    codec->differences.size = (size_t)(out - codec->differences.bytes);
    int level = compression == COMPRESSION_SMALL ? 9 : 1;
    section_put(body, SECTION_COLUMN_FORMS, &codec->forms, level);
    section_put(body, SECTION_FIRST_VALUES, &codec->first_values, level);
    section_put(body, SECTION_DIFFERENCES, &codec->differences, level);
}

bool values_decode(struct value_codec *codec, struct cursor body, struct records *records)
{
    uint32_t *positions = place_columns(codec, records);
    records->value_count = positions[records->site_count];
    if (records->value_count > CHUNK_MAX_VALUES)
        return false;
    struct cursor forms = section_get(body, SECTION_COLUMN_FORMS, CHUNK_MAX_SECTION_BYTES, &codec->forms);
    struct cursor firsts =
        section_get(body, SECTION_FIRST_VALUES, CHUNK_MAX_SECTION_BYTES, &codec->first_values);
    struct cursor in = section_get(body, SECTION_DIFFERENCES, CHUNK_MAX_SECTION_BYTES, &codec->differences);
    uint64_t *columns = buffer_as_array(&codec->columns, records->value_count, sizeof(uint64_t));
    uint64_t first = 0;
    for (uint32_t site = 0; site < records->site_count; site++) {
        uint64_t *column = columns + positions[site];
        uint32_t count = positions[site + 1] - positions[site];
        if (count == 0)
            continue;
        uint64_t value = column[0] = first += cursor_signed(&firsts);
        unsigned shift = count > 1 ? (unsigned)cursor_at_most(&forms, FORM_CONSTANT) : FORM_CONSTANT;
        for (uint32_t i = 1; i < count; i++) {
            if (shift != FORM_CONSTANT) {
                if (in.at >= in.end)
                    return false;
                uint64_t word = load_u64(in.at);
                unsigned length = (unsigned)__builtin_ctzll(word | 0x100) + 1;
                word = length == 9 ? load_u64(in.at + 1) : word << (64 - 8 * length) >> (64 - 7 * length);
                in.at += length;
                value += unzigzag(word) << shift;
            }
            column[i] = value;
        }
    }
    records_reserve_values(records, records->value_count);
    uint64_t *value = records->values;
    uint32_t sites[BATCH_STEPS * BLOCK_MAX_VALUES];
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        size_t count = list_sites(records, step, sites);
        for (size_t i = 0; i < count; i++)
            *value++ = columns[positions[sites[i]]++];
    }
    memset(value, 0, VALUES_SLACK * sizeof *value);
    return cursor_finished(&forms) && cursor_finished(&firsts) && cursor_finished(&in);
}

void value_codec_free(struct value_codec *codec)
{
    buffer_free(&codec->columns);
    buffer_free(&codec->positions);
    buffer_free(&codec->forms);
    buffer_free(&codec->first_values);
    buffer_free(&codec->differences);
}

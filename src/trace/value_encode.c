/* value_encode.c: samples each column, chooses its form from the samples, and packs it. */
#include "trace/section.h"
#include "trace/value_columns.h"

enum { BATCH_VALUES = 384 };

/* Added to a difference that fits in 8 packed bytes, this leaves the top byte 0. */
#define PACKED_BIAS (UINT64_C(1) << 55)

struct effort {
    uint32_t sampled_batches; /* One in this many. */
    uint32_t samples;         /* At most, of a column. */
    uint32_t max_distance;
    int level;
};

static const struct effort efforts[] = {
    [COMPRESSION_FAST] = {.sampled_batches = 8, .samples = 16, .max_distance = 8, .level = 1},
    [COMPRESSION_SMALL] = {.sampled_batches = 1, .samples = 128, .max_distance = 64, .level = 12},
};

/* The positions of a value and of the one that was seen before it in its column. */
struct sample {
    uint32_t earlier, later;
};

/* The nth value seen, from 0, goes to sample ceil(n / 2^thinning), where the last to come stays. Sample 0 is
 * the first value, which has none before it. */
struct survey {
    uint32_t latest; /* The position of the latest value seen. */
    uint32_t ticket; /* n + 2^thinning - 1 for the next. */
    uint32_t first_sample;
    uint16_t last_sample; /* Relative to the first. It takes all that come after it too. */
    uint16_t thinning;
};

struct column {
    uint64_t gap; /* The latest value, less the one that it follows. */
    uint8_t *out;
    struct following following;
    uint64_t escapes; /* The bits that must be 0 in a biased difference. */
    uint64_t shift;
};

static void start_surveys(struct value_codec *codec, uint32_t site_count, const uint32_t *counts,
                          const struct effort *effort)
{
    struct survey *surveys = buffer_as_array(&codec->surveys, site_count, sizeof *surveys);
    uint32_t total = 0;
    for (uint32_t site = 0; site < site_count; site++) {
        uint32_t surplus = counts[site] / (effort->sampled_batches * effort->samples);
        uint16_t thinning = (uint16_t)(surplus ? g_bit_storage(surplus) : 0);
        uint16_t last_sample = (uint16_t)MIN(counts[site], effort->samples);
        surveys[site] = (struct survey){0, (1U << thinning) - 1, total, last_sample, thinning};
        total += last_sample + 1U;
    }
    buffer_as_array(&codec->samples, total, sizeof(struct sample));
}

static void take_samples(struct value_codec *codec, const uint32_t *sites, uint32_t value_count,
                         const struct effort *effort)
{
    struct survey *surveys = (struct survey *)codec->surveys.bytes;
    struct sample *samples = (struct sample *)codec->samples.bytes;
    for (uint32_t start = 0; start < value_count; start += effort->sampled_batches * BATCH_VALUES) {
        uint32_t end = MIN(start + BATCH_VALUES, value_count);
        for (uint32_t position = start; position < end; position++) {
            struct survey *survey = &surveys[sites[position]];
            uint32_t number = survey->ticket++ >> survey->thinning;
            struct sample *sample = &samples[survey->first_sample + MIN(number, survey->last_sample)];
            sample->earlier = survey->latest;
            sample->later = survey->latest = position;
        }
    }
}

HOT_BODY uint64_t gap_at(const uint64_t *value, size_t distance)
{
    return distance ? *value - *(value - distance) : *value;
}

/* Roughly the bits that the samples would take. A difference that repeats is nearly free. */
HOT_BODY uint32_t sampled_cost(const uint64_t *values, const struct sample *samples, uint32_t count,
                               size_t distance)
{
    uint32_t cost = 0;
    uint64_t previous = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t packed = zigzag(gap_at(values + samples[i].later, distance) -
                                 gap_at(values + samples[i].earlier, distance));
        uint32_t bits = 68 - (uint32_t)__builtin_clzll(packed | 1);
        cost += bits & (0 - (uint32_t)((packed != 0) & (packed != previous)));
        previous = packed;
    }
    return cost;
}

HOT_BODY uint8_t choose_distance(const uint64_t *values, const struct sample *samples, uint32_t count,
                                 const struct effort *effort)
{
    enum { HANDICAP_BITS = 8 }; /* Few samples can favour a distance by chance. */
    uint32_t best_cost = sampled_cost(values, samples, count, 0) * 3 / 4;
    uint8_t best = 0;
    for (size_t distance = 1; distance <= effort->max_distance && best_cost > HANDICAP_BITS; distance++) {
        uint32_t cost = sampled_cost(values, samples, count, distance) + HANDICAP_BITS;
        best = cost < best_cost ? (uint8_t)distance : best;
        best_cost = MIN(cost, best_cost);
    }
    return best;
}

/* The alignment that the gaps seem to keep. It is a modest guess, since a wrong one costs escapes. */
HOT_BODY uint32_t choose_shift(const uint64_t *values, const struct sample *samples, uint32_t count,
                               size_t distance)
{
    enum { MAX_SHIFT = 3, MIN_CHANGES = 3 };
    uint64_t bits = 1 << MAX_SHIFT;
    uint32_t changes = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t later = gap_at(values + samples[i].later, distance);
        uint64_t earlier = gap_at(values + samples[i].earlier, distance);
        bits |= later | earlier;
        changes += later != earlier;
    }
    return changes < MIN_CHANGES ? 0 : (uint32_t)__builtin_ctzll(bits);
}

HOT_BODY void choose_forms_body(struct value_codec *codec, const struct records *records,
                                const struct effort *effort)
{
    const uint32_t *counts = (const uint32_t *)codec->counts.bytes;
    const struct survey *surveys = (const struct survey *)codec->surveys.bytes;
    struct column *columns = buffer_as_array(&codec->columns, records->site_count, sizeof *columns);
    uint8_t *out = buffer_as_array(&codec->scattered, records->value_count, PACKED_MAX_BYTES);
    for (uint32_t site = 0; site < records->site_count; out += counts[site++] * PACKED_MAX_BYTES) {
        const struct survey *survey = &surveys[site];
        const struct sample *samples = (const struct sample *)codec->samples.bytes + survey->first_sample + 1;
        uint32_t count =
            survey->ticket ? MIN((survey->ticket - 1) >> survey->thinning, survey->last_sample) : 0;
        uint8_t distance = choose_distance(records->values, samples, count, effort);
        uint32_t shift = choose_shift(records->values, samples, count, distance);
        columns[site] = (struct column){.out = out,
                                        .following = following_at(distance),
                                        .escapes = UINT64_C(0xff) << 56 | ((1U << shift) - 1),
                                        .shift = shift};
    }
}
HOT_FUNCTION(choose_forms,
             (struct value_codec * codec, const struct records *records, const struct effort *effort),
             (codec, records, effort))

/* Writes up to PACKED_MAX_BYTES. */
HOT_BODY void pack(struct column *column, uint64_t difference)
{
    // clang-format off
    static const uint8_t extra_bytes_by_zeros[64] = {
        [7] = 7, 7, 7, 7, 7, 7, 7,  6, 6, 6, 6, 6, 6, 6,  5, 5, 5, 5, 5, 5, 5,  4, 4, 4, 4, 4, 4, 4,
              3, 3, 3, 3, 3, 3, 3,  2, 2, 2, 2, 2, 2, 2,  1, 1, 1, 1, 1, 1, 1,
    };
    // clang-format on
    uint8_t *out = column->out;
    if (G_UNLIKELY((difference + PACKED_BIAS) & column->escapes)) {
        column->out = out + PACKED_MAX_BYTES;
        out[0] = 0;
        store_u64(out + 1, difference);
        return;
    }
    int64_t shifted = (int64_t)difference >> column->shift;
    uint64_t marked = ((uint64_t)shifted * 4 ^ (uint64_t)(shifted >> 63)) | 1; /* Twice the zigzag, plus 1. */
    size_t extra_bytes = extra_bytes_by_zeros[(size_t)__builtin_clzll(marked)];
    column->out = out + extra_bytes + 1;
    store_u64(out, marked << extra_bytes);
}

/* The hot loop. A column's first gap comes out as its difference from 0. */
HOT_BODY void pack_columns_body(struct column *columns, const struct records *records, const uint32_t *site)
{
    const uint64_t *end = records->values + records->value_count;
#pragma GCC unroll 4
    for (const uint64_t *value = records->values; value < end; value++) {
        struct column *column = &columns[*site++];
        uint64_t gap = *value - followed_value(value, column->following), previous = column->gap;
        column->gap = gap;
        pack(column, gap - previous);
    }
}
HOT_FUNCTION(pack_columns, (struct column * columns, const struct records *records, const uint32_t *site),
             (columns, records, site))

static void put_first_gap(struct buffer *out, uint64_t recent[RECENT_FIRSTS], uint64_t first)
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

static void put_column(struct value_codec *codec, const struct column *column, const uint8_t *differences,
                       uint32_t count)
{
    size_t size_bytes = (size_t)(column->out - differences);
    uint8_t distance = (uint8_t)-column->following.offset;
    bool constant =
        differences[0] == PACKED_ZERO && memcmp(differences, differences + 1, size_bytes - 1) == 0;
    buffer_put_byte(&codec->forms,
                    (uint8_t)((constant ? FORM_CONSTANT : column->shift) | (distance ? FORM_FOLLOWS : 0)));
    if (distance)
        buffer_put_byte(&codec->forms, distance);
    if (!constant) {
        buffer_put_number(&codec->forms, size_bytes - count);
        buffer_put(&codec->differences, differences, size_bytes);
    }
}

static void gather_columns(struct value_codec *codec, uint32_t site_count)
{
    const uint32_t *counts = (const uint32_t *)codec->counts.bytes;
    const struct column *columns = (const struct column *)codec->columns.bytes;
    const uint8_t *start = codec->scattered.bytes;
    uint64_t recent[RECENT_FIRSTS] = {0};
    codec->forms.size = codec->first_gaps.size = codec->differences.size = 0;
    for (uint32_t site = 0; site < site_count; start += counts[site++] * PACKED_MAX_BYTES) {
        if (counts[site] == 0)
            continue;
        const uint8_t *at = start;
        put_first_gap(&codec->first_gaps, recent, unpack(&at, columns[site].shift));
        if (counts[site] > 1)
            put_column(codec, &columns[site], at, counts[site] - 1);
    }
}

void values_encode(struct value_codec *codec, const struct records *records, const uint32_t *sites,
                   enum compression compression, struct buffer *body)
{
    const struct effort *effort = &efforts[compression];
    start_surveys(codec, records->site_count, count_site_values(codec, records), effort);
    take_samples(codec, sites, records->value_count, effort);
    choose_forms(codec, records, effort);
    pack_columns((struct column *)codec->columns.bytes, records, sites);
    gather_columns(codec, records->site_count);
    section_put(body, SECTION_COLUMN_FORMS, &codec->forms, effort->level);
    section_put(body, SECTION_FIRST_GAPS, &codec->first_gaps, effort->level);
    section_put(body, SECTION_DIFFERENCES, &codec->differences, effort->level);
}

/* value_survey.c: samples each column, and chooses from the samples what it follows. That seldom
 * changes, so most chunks take the choices of an earlier one. */
#include "trace/codec/values/value_columns.h"

struct effort {
    uint32_t sampled_batches; /* One in this many. */
    uint32_t samples;         /* At most, of a column. */
    uint32_t max_distance;    /* A multiple of VALUES_AT_ONCE. */
    uint32_t hinted_chunks;   /* At most, between two surveys. */
    uint32_t hinted_values;   /* A column of no more than this keeps its hint in a survey too. */
};

static const struct effort efforts[] = {
    [COMPRESSION_FAST] =
        {.sampled_batches = 8, .samples = 16, .max_distance = 8, .hinted_chunks = 7, .hinted_values = 32},
    [COMPRESSION_SMALL] = {.sampled_batches = 1, .samples = 128, .max_distance = 64},
};

enum {
    HINTS = 1 << 18,
    UNHINTED = PLACE_MOVES, /* In place of a distance. */
};

/* The distances that surveys have chosen for a block, plus 1; or 0. A wrong one costs only bytes. */
struct hint {
    uint16_t tag;
    uint8_t distances[BLOCK_MAX_VALUES];
};

/* The positions of a value and of the one that was seen before it in its column. */
struct sample {
    uint32_t earlier, later;
};

/* The nth value seen, from 0, goes to sample ceil(n / 2^thinning), where the last to come stays. Sample 0 is
 * the first value, which has none before it. */
struct column_survey {
    uint32_t latest; /* The position of the latest value seen. */
    uint32_t ticket; /* n + 2^thinning - 1 for the next. */
    uint32_t first_sample;
    uint8_t last_sample; /* Relative to the first. It takes all that come after it too. */
    uint8_t thinning;
    uint16_t kept; /* A distance, or UNHINTED. */
};

struct sampling {
    struct column_layout layout; /* A place holds the number of its column. */
    const struct records *records;
    struct effort effort;
    struct column_survey *surveys;
    struct sample *samples;
};

typedef int32_t signed_lanes __attribute__((vector_size(sizeof(lanes))));
typedef float float_lanes __attribute__((vector_size(sizeof(lanes))));

static void start_surveys(struct value_codec *codec, struct sampling *sampling)
{
    const struct column_layout *layout = &sampling->layout;
    uint32_t total = 0, enough = sampling->effort.sampled_batches * sampling->effort.samples;
    sampling->surveys = buffer_as_array(&codec->surveys, layout->column_count, sizeof(struct column_survey));
    for (uint32_t i = 0; i < layout->column_count; i++) {
        struct value_column column = layout->columns[i];
        uint8_t thinning = (uint8_t)(g_bit_storage(column.count / enough * 2 + 1) - 1);
        uint16_t kept = column.count <= sampling->effort.hinted_values
                            ? (uint16_t)layout->places[column.load_slot]
                            : UNHINTED;
        uint8_t last_sample = kept == UNHINTED ? (uint8_t)MIN(column.count, sampling->effort.samples) : 0;
        sampling->surveys[i] =
            (struct column_survey){0, (1U << thinning) - 1, total, last_sample, thinning, kept};
        layout->places[column.load_slot] = i << PLACE_SHIFT;
        total += last_sample + 1U;
    }
    sampling->samples = buffer_as_array(&codec->samples, total, sizeof(struct sample));
}

HOT_BODY void take_samples(const struct sampling sampling)
{
    const struct records *records = sampling.records;
    uint32_t places[BATCH_PLACES], position = 0;
    for (uint32_t step = 0; step < records->step_count;) {
        const uint32_t *end = places + list_places(sampling.layout, records, step, places);
        for (const uint32_t *place = places; place < end; place++, position++) {
            struct column_survey *survey = &sampling.surveys[*place >> PLACE_SHIFT];
            uint32_t number = survey->ticket++ >> survey->thinning;
            struct sample *sample =
                &sampling.samples[survey->first_sample + MIN(number, survey->last_sample)];
            sample->earlier = survey->latest;
            sample->later = survey->latest = position;
        }
        uint32_t next = MIN(step + sampling.effort.sampled_batches * BATCH_STEPS, records->step_count);
        for (step += BATCH_STEPS; step < next; step++)
            position += sampling.layout.spans[records->steps[step]] & 15;
    }
}

/* Roughly the bits that the samples would take, for the values from `farthest` before them on; or, with 0,
 * for following nothing. A difference that repeats is nearly free. Only the low halves are looked at. */
HOT_BODY void price(const uint64_t *values, const struct sample *samples, uint32_t count, size_t farthest,
                    uint32_t costs[VALUES_AT_ONCE])
{
    enum { MANTISSA_BITS = 23, EXPONENT_OF_ONE = 127, LEAST_BITS = 6 };
    lanes total = {0}, previous = {0};
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *later = values + samples[i].later, *earlier = values + samples[i].earlier;
        lanes difference = (lanes){0} + (uint32_t)(*later - *earlier);
        if (farthest) {
            const lanes *now = (const lanes *)(later - farthest), *then = (const lanes *)(earlier - farthest);
            difference -=
                __builtin_shufflevector(now[0] - then[0], now[1] - then[1], 0, 2, 4, 6, 8, 10, 12, 14);
        }
        lanes exponent = (lanes) __builtin_convertvector((signed_lanes)difference, float_lanes) << 1 >>
                         (MANTISSA_BITS + 1);
        total += (exponent - (EXPONENT_OF_ONE - LEAST_BITS)) &
                 ~(lanes)((difference == 0) | (difference == previous));
        previous = difference;
    }
    *(lanes *)costs = total;
}

HOT_BODY uint32_t choose_distance(const struct sampling *sampling, const struct column_survey *survey)
{
    enum { HANDICAP_BITS = 8, DISTANCE_BITS = 8 }; /* Few samples can favour a distance by chance. */
    const struct sample *samples = sampling->samples + survey->first_sample + 1;
    uint32_t count = survey->ticket ? MIN((survey->ticket - 1) >> survey->thinning, survey->last_sample) : 0;
    if (count == 0)
        return survey->kept;
    uint32_t costs[VALUES_AT_ONCE];
    price(sampling->records->values, samples, count, 0, costs);
    uint32_t best = costs[0] * 3 / 4 << DISTANCE_BITS;
    for (uint32_t farthest = VALUES_AT_ONCE;
         farthest <= sampling->effort.max_distance && best >> DISTANCE_BITS > HANDICAP_BITS;
         farthest += VALUES_AT_ONCE) {
        price(sampling->records->values, samples, count, farthest, costs);
        for (uint32_t lane = 0; lane < VALUES_AT_ONCE; lane++)
            best = MIN(best, (costs[lane] + HANDICAP_BITS) << DISTANCE_BITS | (farthest - lane));
    }
    return (uint8_t)best;
}

HOT_BODY void run_sampling_body(const struct sampling *sampling)
{
    take_samples(*sampling);
    for (uint32_t i = 0; i < sampling->layout.column_count; i++)
        sampling->layout.places[sampling->layout.columns[i].load_slot] =
            choose_distance(sampling, &sampling->surveys[i]);
}
HOT_FUNCTION(run_sampling, (const struct sampling *sampling), (sampling))

static uint16_t tag_of(const struct slot_summary *slot)
{
    return (uint16_t)(slot->id / HINTS + 1);
}

static void leave_hints(struct hint *hints, const struct column_layout *layout, const struct records *records)
{
    const struct slot_summary *slot = (const struct slot_summary *)records->slots.bytes;
    for (const struct slot_summary *end = slot + records->slot_count; slot < end; slot++) {
        const struct edge *edge = &records->edges[slot->last_edge];
        struct hint *hint = &hints[slot->id % HINTS];
        if (hint->tag != tag_of(slot))
            *hint = (struct hint){.tag = tag_of(slot)};
        const uint32_t *places = layout->places + edge->first_load_slot;
        for (unsigned k = 0; k < edge->value_count; k++)
            hint->distances[k] = places[k] == UNHINTED ? hint->distances[k] : (uint8_t)(places[k] + 1);
    }
}

/* False if too many values have no hint. The places hold their load slots' counts so far. */
static bool take_hints(const struct hint *hints, const struct column_layout *layout,
                       const struct records *records)
{
    enum { UNHINTED_ONE_IN = 8, PREFETCH_SLOTS = 8 };
    static const struct hint none;
    uint64_t unhinted = 0;
    const struct slot_summary *slot = (const struct slot_summary *)records->slots.bytes;
    for (const struct slot_summary *end = slot + records->slot_count; slot < end; slot++) {
        if (end - slot > PREFETCH_SLOTS)
            __builtin_prefetch(&hints[slot[PREFETCH_SLOTS].id % HINTS]);
        const struct edge *edge = &records->edges[slot->last_edge];
        const struct hint *hint =
            hints[slot->id % HINTS].tag == tag_of(slot) ? &hints[slot->id % HINTS] : &none;
        uint32_t *places = layout->places + edge->first_load_slot;
        for (unsigned k = 0; k < edge->value_count; k++) {
            uint32_t distance = hint->distances[k] - 1U;
            unhinted += places[k] & -(uint32_t)(distance > UNHINTED);
            uint32_t is_lone = -(uint32_t)(places[k] <= 1); /* Such a value can follow nothing. */
            places[k] = MIN(distance | is_lone, UNHINTED);
        }
    }
    return unhinted * UNHINTED_ONE_IN <= layout->value_count;
}

void values_survey(struct value_codec *codec, const struct column_layout *layout,
                   const struct records *records, enum compression compression)
{
    if (compression == COMPRESSION_NONE) {
        for (uint32_t i = 0; i < layout->column_count; i++)
            layout->places[layout->columns[i].load_slot] = 0;
        return;
    }
    struct sampling sampling = {.layout = *layout, .records = records, .effort = efforts[compression]};
    codec->hints = codec->hints ? codec->hints : g_new0(struct hint, HINTS);
    if (take_hints(codec->hints, layout, records) && codec->hinted_chunks++ < sampling.effort.hinted_chunks)
        return;
    start_surveys(codec, &sampling);
    run_sampling(&sampling);
    codec->hinted_chunks = 0;
    leave_hints(codec->hints, layout, records);
}

#include "analysis/reuse/footprint.h"

enum { FIRST_INTERVAL = 1000, USUAL_INTERVALS = 128, NUMBER_BITS = 16 };

struct footprint_interval {
    uint64_t new_lines;
    uint64_t returning[NUMBER_BITS]; /* By the highest differing bit. */
};

static void open_interval(struct footprint *footprint)
{
    uint32_t number = footprint->intervals->len;
    footprint->mark = footprint->numbers->len;
    g_array_append_val(footprint->numbers, number);
    g_array_set_size(footprint->intervals, number + 1);
    footprint->end += MIN(footprint->interval, UINT64_MAX - footprint->end);
}

void footprint_init(struct footprint *footprint, uint64_t interval)
{
    G_STATIC_ASSERT(REUSE_MAX_INTERVALS == 1 << NUMBER_BITS);
    *footprint = (struct footprint){.interval = interval ? interval : FIRST_INTERVAL,
                                    .most_intervals = interval ? REUSE_MAX_INTERVALS : USUAL_INTERVALS,
                                    .intervals = g_array_new(false, true, sizeof(struct footprint_interval)),
                                    .numbers = g_array_new(false, true, sizeof(uint32_t))};
    g_array_set_size(footprint->numbers, 1);
    open_interval(footprint);
}

void footprint_clear(struct footprint *footprint)
{
    g_array_unref(footprint->intervals);
    g_array_unref(footprint->numbers);
}

static void merge_pairs(struct footprint *footprint)
{
    struct footprint_interval *all = (struct footprint_interval *)footprint->intervals->data;
    for (size_t i = 0; i < footprint->intervals->len / 2; i++) {
        struct footprint_interval merged = {.new_lines = all[2 * i].new_lines + all[2 * i + 1].new_lines};
        for (size_t bit = 1; bit < NUMBER_BITS; bit++)
            merged.returning[bit - 1] = all[2 * i].returning[bit] + all[2 * i + 1].returning[bit];
        all[i] = merged;
    }
    g_array_set_size(footprint->intervals, footprint->intervals->len / 2);
    for (unsigned mark = 0; mark < footprint->numbers->len; mark++)
        g_array_index(footprint->numbers, uint32_t, mark) /= 2;
    footprint->interval *= 2;
}

void footprint_advance(struct footprint *footprint, uint64_t instruction)
{
    while (instruction >= footprint->end) {
        if (footprint->intervals->len == footprint->most_intervals)
            merge_pairs(footprint);
        open_interval(footprint);
    }
}

void footprint_touch(struct footprint *footprint, uint32_t last_mark)
{
    uint32_t number = footprint->intervals->len - 1;
    struct footprint_interval *interval =
        &g_array_index(footprint->intervals, struct footprint_interval, number);
    if (last_mark)
        interval
            ->returning[g_bit_storage(number ^ g_array_index(footprint->numbers, uint32_t, last_mark)) - 1]++;
    else
        interval->new_lines++;
}

GArray *footprint_points(struct footprint *footprint, uint64_t instructions, uint64_t line_bytes)
{
    GArray *points = g_array_new(false, false, sizeof(struct footprint_point));
    footprint_advance(footprint, MAX(instructions, 1) - 1);
    uint64_t all_lines = 0;
    for (unsigned i = 0; i < footprint->intervals->len; i++) {
        const struct footprint_interval *interval =
            &g_array_index(footprint->intervals, struct footprint_interval, i);
        uint64_t lines = interval->new_lines;
        all_lines += lines;
        for (size_t bit = 0; bit < NUMBER_BITS; bit++)
            lines += interval->returning[bit];
        struct footprint_point point = {MIN((i + 1) * footprint->interval, instructions), lines * line_bytes,
                                        all_lines * line_bytes};
        g_array_append_val(points, point);
    }
    return points;
}

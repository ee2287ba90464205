#include "trace/codec/values/value_trial.h"

#include "trace/codec/values/value_columns.h"

enum {
    TABLE_BITS = 12,
    /* Costs are in eighths of a bit. */
    MATCHED_COST = 4,
    FAMILIAR_COST = 16,
    FAMILIAR_COST_A_BIT = 5,
    NEW_COST = 24,
    NEW_COST_A_BIT = 9,
    DISTANCE_COST = 160, /* With what it adds to the first residual. */
    ANCHOR_COST = 64,
};

/* Whether the table had the hash already. Afterwards it has. */
static inline bool recall(uint16_t *table, uint32_t mask, uint32_t hash)
{
    uint16_t *entry = &table[hash >> (32 - TABLE_BITS) & mask], tag = (uint16_t)(hash >> 4);
    bool had = *entry == tag;
    *entry = tag;
    return had;
}

/* A difference is nearly free if it has followed the same two before, and cheaper if it has occurred. */
HOT_BODY void estimate_body(const uint64_t *residuals, uint32_t count, unsigned shift, bool is_anchored,
                            uint32_t *total)
{
    uint16_t singles[1 << TABLE_BITS], triples[1 << TABLE_BITS];
    uint32_t mask = (1U << MIN(g_bit_storage(4 * count - 1), TABLE_BITS)) - 1;
    memset(singles, 0, (mask + 1) * sizeof *singles);
    memset(triples, 0, (mask + 1) * sizeof *triples);
    uint64_t anchor = column_anchor(residuals[0], shift);
    uint32_t cost = 0, last = 0, last_but_one = 0;
    for (uint32_t i = 1; i < count; i++) {
        uint64_t difference = residuals[i] - (is_anchored ? anchor : residuals[i - 1]);
        uint64_t packed = zigzag((uint64_t)((int64_t)difference >> shift));
        uint32_t hash = (uint32_t)((packed + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
        uint32_t bits = 64 - (uint32_t)__builtin_clzll(packed | 1);
        uint32_t matched = recall(triples, mask, (hash + 31 * last + 0x2545f491 * last_but_one) * 0x9e3779b1);
        uint32_t familiar = recall(singles, mask, hash);
        uint32_t own = NEW_COST + NEW_COST_A_BIT * bits;
        own -= familiar * (own - FAMILIAR_COST - FAMILIAR_COST_A_BIT * bits);
        cost += own - matched * (own - MATCHED_COST);
        last_but_one = last;
        last = hash;
    }
    *total += cost;
}
HOT_FUNCTION(estimate,
             (const uint64_t *residuals, uint32_t count, unsigned shift, bool is_anchored, uint32_t *total),
             (residuals, count, shift, is_anchored, total))

/* Of the column's first value, and of the others from its middle. Returns the bits in which they differ. */
static uint64_t find_residuals(const uint64_t *values, const uint32_t *positions, uint32_t count,
                               uint32_t skipped, uint8_t distance, uint64_t *residuals)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *value = values + positions[i ? skipped + i : 0];
        residuals[i] = *value - (distance ? value[-distance] : 0);
        bits |= residuals[i] ^ residuals[0];
    }
    return bits;
}

uint8_t value_trial_choose(const uint64_t *values, const uint32_t *positions, uint32_t count,
                           const uint8_t *distances, size_t distance_count, struct trial_effort effort)
{
    uint32_t tried = MIN(count, effort.values), best_cost = UINT32_MAX;
    uint64_t residuals[TRIAL_MAX_VALUES];
    uint8_t best = 0;
    for (size_t i = 0; i < distance_count; i++) {
        uint8_t distance = distances[i];
        if (memchr(distances, distance, i))
            continue;
        uint64_t bits = find_residuals(values, positions, tried, (count - tried) / 2, distance, residuals);
        if (!bits)
            return distance;
        for (unsigned method = distance; method <= (effort.anchors ? UINT8_MAX : distance);
             method += METHOD_ANCHORED) {
            uint32_t cost = (distance ? DISTANCE_COST : 0) + (method != distance ? ANCHOR_COST : 0);
            estimate(residuals, tried, (unsigned)__builtin_ctzll(bits), method != distance, &cost);
            if (cost + cost / 32 < best_cost) {
                best_cost = cost;
                best = (uint8_t)method;
            }
        }
    }
    return best;
}

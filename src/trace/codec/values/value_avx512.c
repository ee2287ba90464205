/* value_avx512.c: quicker versions of two loops of value_encode.c, which give the same results. */
#include "base/avx512.h"
#include "trace/codec/values/differences.h"
#include "trace/codec/values/value_columns.h"

#if defined(__x86_64__)
/* What eight values follow is among them and the sixteen before, so permutations find it. */
WITH_AVX512 void values_scatter_near(const struct column_layout *layout, const struct records *records,
                                     uint64_t *residuals)
{
    uint32_t places[BATCH_PLACES];
    _Alignas(64) uint64_t listed[BATCH_PLACES];
    const uint64_t *value = records->values;
    for (uint32_t step = 0; step < records->step_count; step += BATCH_STEPS) {
        size_t count = list_places(*layout, records, step, places);
        __m512i earlier = _mm512_loadu_si512(value - NEAR_DISTANCE);
        __m512i before = _mm512_loadu_si512(value - VALUES_AT_ONCE);
        for (size_t i = 0; i < count; i += VALUES_AT_ONCE) {
            __builtin_prefetch(value + count + i);
            lanes eight = *(lanes *)(places + i);
            __m512i own = _mm512_loadu_si512(value + i);
            lanes sources = (lanes){8, 9, 10, 11, 12, 13, 14, 15} - (eight & UINT8_MAX);
            __m512i choices = _mm512_cvtepu32_epi64((__m256i)sources);
            __mmask8 follows = _mm256_test_epi32_mask((__m256i)eight, _mm256_set1_epi32(UINT8_MAX));
            __m512i followed = _mm512_maskz_permutex2var_epi64(follows, before, choices, own);
            __mmask8 is_far = _mm256_cmplt_epi32_mask((__m256i)sources, _mm256_setzero_si256());
            followed = _mm512_mask_permutexvar_epi64(followed, is_far, choices, earlier);
            _mm512_store_si512(listed + i, _mm512_sub_epi64(own, followed));
            *(lanes *)(places + i) = eight >> PLACE_SHIFT;
            earlier = before;
            before = own;
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(residuals + places[i] + RESIDUALS_SLACK);
            residuals[places[i]] = listed[i];
        }
        value += count;
    }
}

WITH_AVX512 HOT_BODY __m512i zigzags(__m512i numbers)
{
    return _mm512_slli_epi64(numbers, 1) ^ _mm512_srai_epi64(numbers, 63);
}

/* The recent first residuals are two vectors. */
WITH_AVX512 void values_put_firsts_at_once(struct buffer *section, const struct column_layout *layout,
                                           const uint64_t *residuals)
{
    const __m512i low_places = {0, 1, 2, 3, 4, 5, 6, 7}, high_places = low_places + 8;
    __m512i low = {0}, high = {0};
    uint8_t *out = buffer_as_array(section, layout->column_count, 1 + NUMBER_MAX_BYTES);
    for (uint32_t i = 0; i < layout->column_count; residuals += layout->columns[i++].count) {
        __m512i first = _mm512_set1_epi64((int64_t)*residuals);
        __m512i from_low = zigzags(_mm512_sub_epi64(first, low)),
                from_high = zigzags(_mm512_sub_epi64(first, high));
        uint64_t best =
            _mm512_reduce_min_epu64(_mm512_min_epu64(_mm512_slli_epi64(from_low, 4) | low_places,
                                                     _mm512_slli_epi64(from_high, 4) | high_places)) %
            RECENT_FIRSTS;
        uint64_t offset =
            (uint64_t)_mm512_permutex2var_epi64(from_low, _mm512_set1_epi64((int64_t)best), from_high)[0];
        *out++ = (uint8_t)best;
        out = store_number(out, offset);
        unsigned moving = offset < NEAR_FIRST ? (2U << best) - 1 : UINT16_MAX;
        high = _mm512_mask_alignr_epi64(high, (__mmask8)(moving >> 8), high, low, 7);
        low = _mm512_mask_alignr_epi64(low, (__mmask8)moving, low, first, 7);
    }
    section->size = (size_t)(out - section->bytes);
}
#endif

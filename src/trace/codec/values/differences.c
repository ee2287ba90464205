#include "trace/codec/values/differences.h"

#include "base/avx512.h"

enum { GROUP = 8, PREFETCH_RESIDUALS = 256 };

HOT_BODY void find_bits_body(const uint64_t *residuals, size_t count, uint64_t *bits)
{
    typedef uint64_t four_residuals __attribute__((vector_size(32), aligned(8), may_alias));
    static const uint64_t masks[] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, 0, 0, 0, 0};
    four_residuals first = (four_residuals){0} + residuals[0], found = {0};
    for (; count > 4; residuals += 4, count -= 4) {
        __builtin_prefetch(residuals + PREFETCH_RESIDUALS);
        found |= *(const four_residuals *)residuals ^ first;
    }
    found |= (*(const four_residuals *)residuals ^ first) & *(const four_residuals *)(masks + 4 - count);
    *bits = found[0] | found[1] | found[2] | found[3];
}
HOT_FUNCTION(find_bits, (const uint64_t *residuals, size_t count, uint64_t *bits), (residuals, count, bits))

uint64_t differences_bits(const uint64_t *residuals, size_t count)
{
    uint64_t bits = 0;
    find_bits(residuals, count, &bits);
    return bits;
}

HOT_BODY uint8_t *pack_plainly(const uint64_t *residuals, size_t difference_count, unsigned shift,
                               uint8_t *out)
{
    for (const uint64_t *end = residuals + difference_count; residuals < end; residuals++) {
        uint64_t difference = residuals[1] - residuals[0],
                 packed = zigzag((uint64_t)((int64_t)difference >> shift));
        if (G_UNLIKELY(packed >> 56)) {
            out[0] = 0;
            store_u64(out + 1, difference);
            out += PACKED_MAX_BYTES;
            continue;
        }
        unsigned extra_bytes = (63U - (unsigned)__builtin_clzll(packed | 1)) / 7;
        store_u64(out, (packed * 2 + 1) << extra_bytes);
        out += extra_bytes + 1;
    }
    return out;
}

#if defined(__x86_64__)
/* How four words of 1 to 4 bytes close up. The index has the low bits of their sizes less 1, then the high.
 */
static struct {
    uint8_t orders[256][16];
    uint8_t sizes[256];
} closing;

__attribute__((constructor)) static void tabulate_closing(void)
{
    for (unsigned index = 0; index < 256; index++) {
        for (unsigned word = 0; word < 4; word++) {
            for (unsigned byte = 0; byte <= (index >> word & 1) + (index >> (word + 3) & 2); byte++)
                closing.orders[index][closing.sizes[index]++] = (uint8_t)(word * 4 + byte);
        }
    }
}

WITH_EXTENSIONS static inline uint8_t *close_up(__m128i words, unsigned index, uint8_t *out)
{
    _mm_storeu_si128((__m128i *)out,
                     _mm_shuffle_epi8(words, _mm_loadu_si128((__m128i *)closing.orders[index])));
    return out + closing.sizes[index];
}

WITH_EXTENSIONS static inline __m256i four_differences(const uint64_t *residuals)
{
    return _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)(residuals + 1)),
                            _mm256_loadu_si256((const __m256i *)residuals));
}

/* Packs a group, or returns NULL if one of it needs more than 4 bytes. The shift is at most 32. */
WITH_EXTENSIONS static inline uint8_t *pack_group(__m256i low, __m256i high, unsigned shift, uint8_t *out)
{
    __m256i bias = _mm256_set1_epi64x(INT64_C(1) << (27 + shift)), shifts = _mm256_set1_epi64x(shift);
    if (!_mm256_testz_si256(_mm256_add_epi64(low, bias) | _mm256_add_epi64(high, bias), -(bias + bias)))
        return NULL;
    __m256 mixed = _mm256_shuffle_ps((__m256)_mm256_srlv_epi64(low, shifts),
                                     (__m256)_mm256_srlv_epi64(high, shifts), _MM_SHUFFLE(2, 0, 2, 0));
    __m256i words = _mm256_permute4x64_epi64((__m256i)mixed, _MM_SHUFFLE(3, 1, 2, 0));
    __m256i marked = (_mm256_slli_epi32(words, 2) ^ _mm256_srai_epi32(words, 31)) | _mm256_set1_epi32(1);
    __m256i two = _mm256_cmpgt_epi32(marked, _mm256_set1_epi32(1 << 8));
    __m256i three = _mm256_cmpgt_epi32(marked, _mm256_set1_epi32(1 << 15));
    __m256i four = _mm256_cmpgt_epi32(marked, _mm256_set1_epi32(1 << 22));
    words = _mm256_sllv_epi32(marked, _mm256_abs_epi32(_mm256_add_epi32(two, _mm256_add_epi32(three, four))));
    unsigned ones = (unsigned)_mm256_movemask_ps((__m256)(two ^ three ^ four));
    unsigned twos = (unsigned)_mm256_movemask_ps((__m256)three);
    out = close_up(_mm256_castsi256_si128(words), (uint8_t)((ones & 15) | twos << 4), out);
    return close_up(_mm256_extracti128_si256(words, 1), ones >> 4 | (twos & 0xf0), out);
}

WITH_EXTENSIONS static uint8_t *pack_in_groups(const uint64_t *residuals, size_t left, unsigned shift,
                                               uint8_t *out)
{
    for (; left > GROUP; residuals += GROUP, left -= GROUP) {
        uint8_t *end = pack_group(four_differences(residuals), four_differences(residuals + 4), shift, out);
        out = G_LIKELY(end) ? end : pack_plainly(residuals, GROUP, shift, out);
    }
    /* The last group is filled up with zeros, which take a byte each. */
    __m256i count = _mm256_set1_epi64x((int64_t)left);
    uint8_t *end = pack_group(four_differences(residuals) & (count > (__m256i){0, 1, 2, 3}),
                              four_differences(residuals + 4) & (count > (__m256i){4, 5, 6, 7}), shift, out);
    return end ? end - (GROUP - left) : pack_plainly(residuals, left, shift, out);
}

/* By a zigzag's leading zeros, modulo 64: its packed size less 1, and a bit for each of those bytes. */
#define SEVEN(byte) byte, byte, byte, byte, byte, byte, byte
static const uint8_t extra_bytes_by_zeros[64] = {[8] = SEVEN(7), SEVEN(6), SEVEN(5), SEVEN(4),
                                                 SEVEN(3),       SEVEN(2), SEVEN(1), SEVEN(0)};
static const uint8_t byte_masks_by_zeros[64] = {1,         [8] = SEVEN(255), SEVEN(127), SEVEN(63), SEVEN(31),
                                                SEVEN(15), SEVEN(7),         SEVEN(3),   SEVEN(1)};

WITH_AVX512 HOT_BODY uint8_t *pack_eight(const uint64_t *residuals, size_t count, unsigned shift,
                                         uint8_t *out)
{
    __mmask8 present = (__mmask8)_bzhi_u32(UINT8_MAX, (unsigned)count);
    __m512i differences = _mm512_sub_epi64(_mm512_loadu_si512(residuals + 1), _mm512_loadu_si512(residuals));
    __m512i shifted = _mm512_maskz_srav_epi64(present, differences, _mm512_set1_epi64(shift));
    __m512i zigzags = _mm512_slli_epi64(shifted, 1) ^ _mm512_srai_epi64(shifted, 63);
    if (G_UNLIKELY(_mm512_test_epi64_mask(zigzags, _mm512_set1_epi64(-(INT64_C(1) << 56)))))
        return pack_plainly(residuals, count, shift, out);
    __m512i zeros = _mm512_lzcnt_epi64(zigzags);
    __m512i words =
        _mm512_sllv_epi64(_mm512_shldi_epi64(zigzags, _mm512_set1_epi64(-1), 1),
                          _mm512_permutexvar_epi8(zeros, _mm512_loadu_si512(extra_bytes_by_zeros)));
    uint64_t kept = (uint64_t)_mm_cvtsi128_si64(_mm512_maskz_cvtepi64_epi8(
        present, _mm512_permutexvar_epi8(zeros, _mm512_loadu_si512(byte_masks_by_zeros))));
    _mm512_storeu_si512(out, _mm512_mask_compress_epi8(words, kept, words));
    return out + _mm_popcnt_u64(kept);
}

WITH_AVX512 static uint8_t *pack_in_eights(const uint64_t *residuals, size_t left, unsigned shift,
                                           uint8_t *out)
{
    for (; left > GROUP; residuals += GROUP, left -= GROUP)
        out = pack_eight(residuals, GROUP, shift, out);
    return pack_eight(residuals, left, shift, out);
}
#endif

uint8_t *differences_pack(const uint64_t *residuals, size_t count, unsigned shift, uint8_t *out)
{
#if defined(__x86_64__)
    if (cpu_has_avx512())
        return pack_in_eights(residuals, count - 1, shift, out);
    if (shift <= 32 && cpu_has_extensions())
        return pack_in_groups(residuals, count - 1, shift, out);
#endif
    return pack_plainly(residuals, count - 1, shift, out);
}

HOT_BODY uint64_t unpack(const uint8_t **in, unsigned shift)
{
    const uint8_t *at = *in;
    uint64_t word = load_u64(at);
    if (G_UNLIKELY((uint8_t)word == 0)) {
        *in = at + PACKED_MAX_BYTES;
        return load_u64(at + 1);
    }
    size_t extra_bytes = (unsigned)__builtin_ctzll(word);
    *in = at + extra_bytes + 1;
    return unzigzag((word >> extra_bytes >> 1) & ((UINT64_C(128) << 7 * extra_bytes) - 1)) << shift;
}

HOT_BODY void unpack_column_body(uint64_t *residuals, size_t count, unsigned shift, struct cursor *in)
{
    const uint8_t *at = in->at, *end = in->end;
    uint64_t residual = *residuals++, *last = residuals + count - 1;
    if ((size_t)(end - at) == count - 1) { /* A byte each, so none has to wait for the size of another. */
        unsigned marks = 1;
        for (; residuals < last; marks &= *at++)
            *residuals++ = residual += unzigzag(*at >> 1) << shift;
        in->failed |= !marks;
    }
    while (residuals < last && at < end)
        *residuals++ = residual += unpack(&at, shift);
    in->failed |= residuals != last || at != end;
}
HOT_FUNCTION(unpack_column, (uint64_t * residuals, size_t count, unsigned shift, struct cursor *in),
             (residuals, count, shift, in))

bool differences_unpack(uint64_t *residuals, size_t count, unsigned shift, struct cursor in)
{
    unpack_column(residuals, count, shift, &in);
    return !in.failed;
}

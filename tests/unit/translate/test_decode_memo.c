/* A memo gives what the decoder gives, whatever it has seen before. The linker sends the memo's calls of the
 * decoder through here, so that a test can tell what was recalled. */
#include "base/bytes.h"
#include "translate/decode/decode_memo.h"
#include "unit.h"

enum { MORE_THAN_FIT = 40000 };

extern const uint8_t __executable_start[], etext[];

typeof(decode_instruction) __real_decode_instruction, __wrap_decode_instruction;

static unsigned decodings;

enum decode_status __wrap_decode_instruction(const uint8_t *bytes, size_t size_bytes,
                                             struct decoded_instruction *out)
{
    decodings++;
    return __real_decode_instruction(bytes, size_bytes, out);
}

/* Compares a run of fields that has no padding. */
#define ASSERT_SAME(got, expected, first, last)                                                              \
    assert_memory_equal(&(got)->first, &(expected)->first,                                                   \
                        (size_t)((const char *)(&(got)->last + 1) - (const char *)&(got)->first))

static void assert_same_instruction(const struct decoded_instruction *got,
                                    const struct decoded_instruction *expected)
{
    ASSERT_SAME(got, expected, bytes, marker);
    ASSERT_SAME(got, expected, used, memory);
    for (size_t i = 0; i < G_N_ELEMENTS(got->effect); i++)
        ASSERT_SAME(got, expected, effect[i].constant, effect[i].narrow);
    ASSERT_SAME(got, expected, vector, encoding);
}

/* Returns the instruction's length, or 0. The sanitizers see a read past `size_bytes`. */
static unsigned check(struct decode_memo *memo, const uint8_t *bytes, size_t size_bytes)
{
    g_autofree uint8_t *memory = g_malloc(size_bytes + 1);
    const uint8_t *copy = memcpy(memory + 1, bytes, size_bytes);
    struct decoded_instruction got, expected;
    memset(&got, 0xa5, sizeof got);
    enum decode_status status = __real_decode_instruction(copy, size_bytes, &expected);
    assert_int_equal(decode_recalling(memo, copy, size_bytes, &got), status);
    if (status != DECODE_OK)
        return 0;
    assert_same_instruction(&got, &expected);
    return got.length;
}

static bool is_recalled(struct decode_memo *memo, const uint8_t *bytes, size_t size_bytes)
{
    unsigned before = decodings;
    assert_true(check(memo, bytes, size_bytes) > 0);
    return decodings == before;
}

/* The end of this program's own code. */
static const uint8_t *own_code(size_t size_bytes)
{
    assert_true((uintptr_t)etext - (uintptr_t)__executable_start >= size_bytes);
    return (const uint8_t *)((uintptr_t)etext - size_bytes);
}

TEST(real_code_is_mostly_recalled_the_second_time)
{
    enum { CODE_BYTES = 8 << 10 };
    struct decode_memo *memo = decode_memo_new();
    const uint8_t *code = own_code(CODE_BYTES);
    unsigned count = 0;
    for (int pass = 0; pass < 2; pass++) {
        decodings = count = 0;
        for (size_t at = 0; at < CODE_BYTES; count++) {
            unsigned length = check(memo, code + at, MIN(CODE_BYTES - at, 32));
            at += MAX(length, 1);
        }
        assert_true(pass > 0 || decodings > 0);
    }
    assert_true(decodings < count / 10);
    decode_memo_free(memo);
}

/* From every byte, which makes odd instructions and impossible ones. */
TEST(a_known_instruction_is_still_cut_short_by_its_buffer)
{
    enum { CODE_BYTES = 4 << 10 };
    struct decode_memo *memo = decode_memo_new();
    const uint8_t *code = own_code(CODE_BYTES + INSTRUCTION_MAX_BYTES);
    for (size_t at = 0; at < CODE_BYTES; at++) {
        unsigned length = check(memo, code + at, INSTRUCTION_MAX_BYTES);
        for (size_t size_bytes = 0; size_bytes < INSTRUCTION_MAX_BYTES; size_bytes++)
            assert_int_equal(check(memo, code + at, size_bytes), size_bytes < length ? 0 : length);
    }
    decode_memo_free(memo);
}

TEST(every_byte_of_the_longest_instruction_counts)
{
    /* lock add qword fs:[eax + ecx * 4 + 0x04030201], 0x08070605 */
    uint8_t bytes[] = {0xf0, 0x64, 0x67, 0x48, 0x81, 0x84, 0x88, 1, 2, 3, 4, 5, 6, 7, 8};
    struct decode_memo *memo = decode_memo_new();
    assert_int_equal(check(memo, bytes, sizeof bytes), INSTRUCTION_MAX_BYTES);
    assert_true(is_recalled(memo, bytes, sizeof bytes));
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        check(memo, bytes, sizeof bytes);
        bytes[bit / 8] ^= 1U << bit % 8;
    }
    decode_memo_free(memo);
}

/* Returns how many of them needed the decoder. */
static unsigned check_displacements(const uint8_t *start, size_t start_bytes)
{
    static const uint32_t displacements[] = {0x12345678, 0, 1, 0x7f, 0x80, 0xff, INT32_MAX, 1U << 31, ~0U};
    struct decode_memo *memo = decode_memo_new();
    decodings = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(displacements); i++) {
        uint8_t bytes[INSTRUCTION_MAX_BYTES];
        memset(bytes, (int)i, sizeof bytes);
        memcpy(bytes, start, start_bytes);
        store_u32(bytes + start_bytes, displacements[i]);
        check(memo, bytes, sizeof bytes);
    }
    decode_memo_free(memo);
    return decodings;
}

TEST(one_direct_branch_stands_for_all_displacements)
{
    enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, SHORT_BRANCH = 0x70, ESCAPE = 0x0f, BRANCH = 0x80 };
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        unsigned plain = check_displacements((uint8_t[]){(uint8_t)opcode}, 1);
        unsigned escaped = check_displacements((uint8_t[]){ESCAPE, (uint8_t)opcode}, 2);
        if (opcode == CALL || opcode == JUMP || opcode == SHORT_JUMP || (opcode & 0xf0) == SHORT_BRANCH)
            assert_int_equal(plain, 1);
        if ((opcode & 0xf0) == BRANCH)
            assert_int_equal(escaped, 1);
    }
    static const uint8_t prefixes[] = {0x2e, 0x3e, 0x48, 0x66, 0x67, 0xf2};
    for (size_t i = 0; i < sizeof prefixes; i++) {
        assert_true(check_displacements((uint8_t[]){prefixes[i], CALL}, 2) > 1);
        assert_true(check_displacements((uint8_t[]){prefixes[i], SHORT_BRANCH}, 2) > 1);
        assert_true(check_displacements((uint8_t[]){prefixes[i], ESCAPE, BRANCH}, 3) > 1);
    }
}

/* The instructions differ only in the two bytes at `offset`. */
static void check_wrapping(size_t offset)
{
    uint8_t bytes[] = {0x48, 0xb8, 1, 2, 3, 4, 5, 6, 7, 8}; /* mov rax, 0x0807060504030201 */
    struct decode_memo *memo = decode_memo_new();
    for (unsigned i = 0; i < MORE_THAN_FIT + 1000; i++) {
        uint16_t number = (uint16_t)(i % MORE_THAN_FIT);
        memcpy(bytes + offset, &number, sizeof number);
        assert_false(is_recalled(memo, bytes, sizeof bytes));
        assert_true(is_recalled(memo, bytes, sizeof bytes));
    }
    decode_memo_free(memo);
}

TEST(an_overwritten_entry_is_not_taken_for_the_old_one)
{
    check_wrapping(4);
    check_wrapping(8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_code_is_mostly_recalled_the_second_time),
        cmocka_unit_test(a_known_instruction_is_still_cut_short_by_its_buffer),
        cmocka_unit_test(every_byte_of_the_longest_instruction_counts),
        cmocka_unit_test(one_direct_branch_stands_for_all_displacements),
        cmocka_unit_test(an_overwritten_entry_is_not_taken_for_the_old_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What each operation means, against values worked out from block.h. */
#include <inttypes.h>

#include "arch/arch.h"
#include "arch/x86_64/registers.h"
#include "model/recipe.h"
#include "sample.h"
#include "trace/replay/verify.h"
#include "unit.h"

#define NEGATIVE(value) (UINT64_C(0) - (value))
#define COMPACTED (UINT64_C(1) << 63)

/* Each case runs one operation with rax, rbx and rcx loaded. */
static const struct {
    struct op op;
    uint64_t rbx, rcx, rax;
} calculations[] = {
    {OP(0, ADD, RAX, RBX, RCX, .shift = 3, .constant = -1), 100, 2, 115},
    {OP(0, ADD, RAX, RBX, RCX, .narrow = true), 0xffffffff, 2, 1},
    {OP(0, SUBTRACT, RAX, RBX, RCX, .constant = 1), 1, 2, NEGATIVE(2)},
    {OP(0, MULTIPLY, RAX, RBX, ZERO, .constant = -3), 5, 0, NEGATIVE(15)},
    {OP(0, AND, RAX, RBX, ZERO, .constant = -16), 0x12f, 0, 0x120},
    {OP(0, OR, RAX, RBX, RCX, .shift = 4), 0x11, 3, 0x31},
    {OP(0, XOR, RAX, RBX, RCX, .shift = 4), 0x11, 3, 0x21},
    {OP(0, SHIFT_RIGHT, RAX, RBX, RCX, .constant = 64), NEGATIVE(1), 60, 15},
    {OP(0, SIGN_EXTEND, RAX, RBX, ZERO, .size = 1, .constant = 8), 0x7f80ff, 0, NEGATIVE(128)},
    {OP(0, SIGN_EXTEND, RAX, RBX, ZERO, .size = 2), 0xf7fff, 0, 0x7fff},
    {OP(0, SIGN_EXTEND, RAX, RBX, ZERO, .size = 4, .constant = 32), NEGATIVE(1) << 33, 0, NEGATIVE(2)},
    {OP(0, PACK_BITS, RAX, RBX, ZERO, .size = 0), 0x8101, 0, 7},
    {OP(0, PACK_BITS, RAX, RBX, ZERO, .size = 0), NEGATIVE(1), 0, NEGATIVE(1)},
};

#define STRING(bytes, second)                                                                                \
    OP(0, STRING, RAX, RBX, RCX, .size = (bytes), .kind = ACCESS_READ, .second_kind = (second))
#define MASKED(first, count)                                                                                 \
    OP(0, MASKED, RAX, RBX, ZERO, .size = 4, .kind = ACCESS_WRITE, .first_lane = (first),                    \
       .lane_count = (count))
#define XSTATE OP(0, XSTATE, RAX, RBX, RCX, .kind = ACCESS_WRITE)

static const struct {
    struct op op;
    uint64_t rax, rbx, rcx;
    const char *accesses;
} expansions[] = {
    {OP(0, ACCESS, ZERO, RBX, RCX, .kind = ACCESS_FLUSH, .size = 64, .shift = 1), 0, 0x100, 8, "F110+64 "},
    {STRING(1, ACCESS_WRITE), 0, 0, 0, ""},
    {STRING(2, ACCESS_WRITE), 4, 0x100, 0x200, "R100+2 W200+2 R102+2 W202+2 "},
    {STRING(8, ACCESS_FETCH), NEGATIVE(16), 0x100, 0, "R100+8 Rf8+8 "},
    {MASKED(0, 8), 0, 0x100, 0, ""},
    {MASKED(0, 8), 0x3cd, 0x100, 0, "W100+4 W108+8 W118+8 "},
    {MASKED(2, 1), 0x5, 0x100, 0, "W100+4 "},
    {MASKED(0, 64), NEGATIVE(1), 0x100, 0, "W100+256 "},
    {XSTATE, 3, 0x100, 0, "W100+576 "},
    {XSTATE, 0x1f, 0x100, 0, "W100+832 "},
    {XSTATE, NEGATIVE(1), 0x100, 0x4, "W100+2696 "},
    {XSTATE, 0x20, 0x100, COMPACTED | 0x224, "W100+872 "},
    {XSTATE, 0x200, 0x100, COMPACTED | 0x224, "W100+904 "},
    {XSTATE, 0x224, 0x100, COMPACTED | 0x20, "W100+616 "},
};

static const struct {
    struct op ops[2];
    const char *problem;
} bad_recipes[] = {
    {{LOAD(0, RAX), LOAD(0, ZERO)}, "malformed"},
    {{LOAD(0, RAX), LOAD(0, PC)}, "malformed"},
    {{LOAD(0, RAX), LOAD(0, COUNT)}, "malformed"},
    {{LOAD(0, RAX), OP(0, CODES, ZERO, ZERO, ZERO, .size = 0)}, "malformed"},
    {{LOAD(0, RAX), OP(0, ADD, RAX, RAX, RAX, .shift = 64)}, "malformed"},
    {{LOAD(0, RAX), OP(0, SIGN_EXTEND, RAX, RAX, ZERO, .size = 8)}, "malformed"},
    {{LOAD(0, RAX), ACCESS(0, FETCH, RAX, 1)}, "malformed"},
    {{LOAD(0, RAX), STRING(0, ACCESS_WRITE)}, "malformed"},
    {{LOAD(0, RAX), MASKED(60, 5)}, "malformed"},
    {{LOAD(1, RAX), LOAD(0, RAX)}, "out of order"},
    {{LOAD(0, RAX), LOAD(2, RAX)}, "out of order"},
    {{OP(0, ADD, RAX, RSP, ZERO, .size = 0), STRING(1, ACCESS_WRITE)}, "another block"},
};

TEST(operations_calculate)
{
    for (size_t i = 0; i < G_N_ELEMENTS(calculations); i++) {
        uint64_t registers[REGISTER_COUNT] = {
            [REGISTER_RBX] = calculations[i].rbx, [REGISTER_RCX] = calculations[i].rcx};
        const uint64_t *values = registers; /* No calculation takes one. */
        op_run(&calculations[i].op, registers, &values);
        assert_int_equal(registers[REGISTER_RAX], calculations[i].rax);
    }
}

TEST(operations_expand_into_as_many_accesses_as_they_count)
{
    for (size_t i = 0; i < G_N_ELEMENTS(expansions); i++) {
        uint64_t registers[REGISTER_COUNT] = {[REGISTER_RAX] = expansions[i].rax,
                                              [REGISTER_RBX] = expansions[i].rbx,
                                              [REGISTER_RCX] = expansions[i].rcx};
        uint64_t listed[ACCESS_KINDS] = {0}, counted[ACCESS_KINDS] = {0};
        g_autoptr(GString) text = g_string_new(NULL);
        struct expansion expansion;
        arch_start_expansion(&arch_x86_64, &expansion, &expansions[i].op, registers, &sample_xstate);
        for (struct access access; expansion_next(&expansion, &access); listed[access.kind]++)
            g_string_append_printf(text, "%c%" PRIx64 "+%u ", "IRWPF"[access.kind], access.address,
                                   access.size);
        assert_string_equal(text->str, expansions[i].accesses);
        assert_true(op_count_accesses(&expansions[i].op, registers, counted));
        assert_memory_equal(listed, counted, sizeof listed);
    }
}

TEST(bad_recipes_are_refused)
{
    for (size_t i = 0; i < G_N_ELEMENTS(bad_recipes); i++) {
        struct block block = {
            .instruction_count = 2,
            .exit_count = 1,
            .op_count = 2,
            .code_bytes = 2,
            .instructions = (struct instruction[]){{0, 0, 1, 0}, {1, 1, 1, 0}},
            .exits = &(struct block_exit){.instruction_count = 2},
            .ops = bad_recipes[i].ops,
        };
        g_autoptr(GError) error = NULL;
        assert_false(block_check(&block, &error));
        assert_non_null(strstr(error->message, bad_recipes[i].problem));
    }
}

TEST(verify_names_an_address_that_the_processor_did_not_use)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    uint32_t block = sample_add_straight_block(
        sample, 0x1000, 2,
        OPS(ACCESS(1, READ, RSP, 8), LOAD(1, TEMP), OP(1, CHECK, ZERO, TEMP, ZERO, .size = 0)));
    sample_log_state(sample, 1);
    sample_log_block(sample, block, VALUES(SAMPLE_RSP));
    sample_log_block(sample, block, VALUES(0xbad));
    sample_end_chunk(sample, 0);
    struct verification result;
    trace_verify(sample_finish(sample), 1, &result);
    assert_int_equal(result.checked_addresses, 2);
    assert_int_equal(result.wrong_addresses, 1);
    assert_int_equal(result.problems->len, 1);
    assert_non_null(
        strstr(result.problems->pdata[0],
               "instruction 3 at pc 0x1002 has the address 0x7000, but the processor used 0xbad"));
    verification_clear(&result);
    sample_free(sample);
}

TEST(a_recipe_too_long_to_plan_still_gives_its_accesses)
{
    struct op ops[BLOCK_MAX_OPS];
    for (size_t i = 0; i < BLOCK_MAX_OPS; i += 2) {
        ops[i] = (struct op)OP(0, SUBTRACT, RSP, RSP, ZERO, .constant = 1);
        ops[i + 1] = (struct op)ACCESS(0, READ, RSP, 1);
    }
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    sample_log_state(sample, 1);
    sample_log_block(sample, sample_add_straight_block(sample, 0x1000, 1, ops, BLOCK_MAX_OPS), NO_VALUES);
    sample_end_chunk(sample, 0);
    struct decoder *decoder = decoder_new(sample_finish(sample));
    g_autofree struct access_batch *batch = g_new(struct access_batch, 1);
    assert_true(decoder_load(decoder, trace_info(sample->trace)->chunks, DECODE_ACCESSES, NULL));
    assert_true(decoder_accesses(decoder, batch));
    assert_int_equal(batch->count, BLOCK_MAX_OPS / 2);
    for (size_t i = 0; i < batch->count; i++)
        assert_int_equal(batch->address[i], SAMPLE_RSP - 1 - i);
    decoder_free(decoder);
    sample_free(sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_calculate),
        cmocka_unit_test(operations_expand_into_as_many_accesses_as_they_count),
        cmocka_unit_test(bad_recipes_are_refused),
        cmocka_unit_test(verify_names_an_address_that_the_processor_did_not_use),
        cmocka_unit_test(a_recipe_too_long_to_plan_still_gives_its_accesses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

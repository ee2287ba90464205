/* Which masked reads of a string function count as reads of the string's first byte. */
#include "analysis/races/code/string_reads.h"
#include "unit.h"

enum { MASKED = 0x1001 };

/* A batch has the masked read, then a read of one byte unless `decider` is 0, and ends with `transfer`. */
static bool is_first_lane(uint64_t decider, enum transfer transfer)
{
    struct instruction last = {.transfer = transfer};
    struct block block = {.instruction_count = 1, .instructions = &last};
    struct run run = {.block = &block, .count = 1};
    uint64_t addresses[] = {MASKED, decider}, instrs[] = {0, 1};
    uint32_t sizes[] = {2, 1};
    struct batch batch = {0};
    batch.flow.runs = &run;
    batch.flow.run_count = 1;
    batch.accesses.count = decider ? 2 : 1;
    batch.accesses.address = addresses;
    batch.accesses.instr = instrs;
    batch.accesses.size = sizes;
    return string_read_is_first_lane(&batch, 0);
}

TEST(a_deciding_byte_below_the_read_shows_that_the_first_lane_was_off)
{
    assert_true(is_first_lane(MASKED + 1, TRANSFER_RETURN));
    assert_false(is_first_lane(MASKED - 1, TRANSFER_RETURN));
}

TEST(a_read_is_not_checked_if_another_thread_runs_before_that_byte_is_read)
{
    assert_false(is_first_lane(0, TRANSFER_NONE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deciding_byte_below_the_read_shows_that_the_first_lane_was_off),
        cmocka_unit_test(a_read_is_not_checked_if_another_thread_runs_before_that_byte_is_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

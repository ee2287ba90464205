/* The table of names is indexed by position, so one entry too few would shift all that follow it. */
#include "arch/arch.h"
#include "unit.h"

TEST(numbers_are_those_of_the_kernel)
{
    static const struct {
        unsigned number;
        const char *name;
        unsigned argument_count;
    } calls[] = {
        {0, "read", 3},
        {231, "exit_group", 1},
        {334, "rseq", 4},
        {335, "uretprobe", 0},
        {336, "uprobe", 0},
        {424, "pidfd_send_signal", 4},
        {451, "cachestat", 4},
        {455, "futex_wait", 6},
        {462, "mseal", 3},
        {467, "open_tree_attr", 5},
        {471, "rseq_slice_yield", 0},
        {472, "fchroot", 2},
    };
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        const struct syscall_name *call = arch_x86_64.syscall_name(calls[i].number);
        assert_non_null(call);
        assert_string_equal(call->name, calls[i].name);
        assert_int_equal(call->argument_count, calls[i].argument_count);
    }
}

TEST(unused_numbers_have_no_name)
{
    for (unsigned number = 337; number < 424; number++)
        assert_null(arch_x86_64.syscall_name(number));
    assert_null(arch_x86_64.syscall_name(1000));
    assert_null(arch_x86_64.syscall_name(UINT64_MAX));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_are_those_of_the_kernel),
                                       cmocka_unit_test(unused_numbers_have_no_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Interned strings keep their pointers and numbers as the table grows. LeakSanitizer checks the growth. */
#include "base/intern.h"
#include "unit.h"

#include <stdio.h>

TEST(equal_strings_share_a_copy_and_a_number)
{
    enum { NAMES = 10000 };
    static const char *copies[NAMES];
    for (unsigned pass = 0; pass < 2; pass++) {
        for (unsigned i = 0; i < NAMES; i++) {
            char name[32];
            snprintf(name, sizeof name, "name%u", i);
            if (pass == 0)
                copies[i] = intern_string(name);
            assert_string_equal(copies[i], name);
            assert_ptr_equal(intern_string(name), copies[i]);
            assert_int_equal(intern_number(name), i + 1);
        }
    }
    assert_null(intern_string(NULL));
    assert_int_equal(intern_number(NULL), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(equal_strings_share_a_copy_and_a_number)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

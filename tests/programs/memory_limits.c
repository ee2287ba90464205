/* Calls that would fail only because the runtime's memory is there too. */
#include "check.h"

#include <sys/resource.h>

#define MEBIBYTE ((size_t)1 << 20)

static void limit(int resource, size_t size_bytes)
{
    CHECK(setrlimit(resource, &(struct rlimit){size_bytes, size_bytes}) == 0);
}

static void nothing(void)
{
}

static void break_under_a_limit(void)
{
    limit(RLIMIT_AS, 50 * MEBIBYTE);
    CHECK(sbrk(30 * MEBIBYTE) != (void *)-1);
}

static void exec_with_little_data(void)
{
    limit(RLIMIT_DATA, 10 * MEBIBYTE);
    CHECK(execl(arguments[0], arguments[0], "nothing", NULL) == 0);
}

static void locks_all(void)
{
    limit(RLIMIT_MEMLOCK, 8 * MEBIBYTE);
    CHECK(mlockall(MCL_CURRENT) == 0);
}

static void has_too_much_to_lock(void)
{
    map_fixed(9 * MEBIBYTE, READ_WRITE, MAP_PRIVATE);
    limit(RLIMIT_MEMLOCK, 8 * MEBIBYTE);
    CHECK(mlockall(MCL_CURRENT) == -1 && errno == ENOMEM);
}

static void stack_under_a_limit(void)
{
    limit(RLIMIT_AS, 50 * MEBIBYTE);
    volatile uint8_t *frame = __builtin_alloca(MEBIBYTE);
    frame[0] = 1;
}

CASES(CASE(nothing), CASE(break_under_a_limit), CASE(exec_with_little_data), CASE(locks_all),
      CASE(has_too_much_to_lock), CASE(stack_under_a_limit))

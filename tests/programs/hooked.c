/* Calls and markers whose values the tests know. Build it with -O2 -fno-builtin. */
#include "check.h"

#include <furrow/markers.h>
#include <setjmp.h>

#define FUNCTION __attribute__((noipa))

static jmp_buf escape;
static void *volatile kept;

FUNCTION static long sum_six(long a, long b, long c, long d, long e, long f)
{
    return a + b + c + d + e + f;
}

FUNCTION static long hand_on(long number)
{
    return sum_six(number, 2, 3, 4, 5, -6);
}

FUNCTION static long nest(long depth)
{
    volatile long inner = depth ? nest(depth - 1) : 10;
    return inner + 1;
}

FUNCTION static long escapes(long does)
{
    if (does)
        longjmp(escape, 1);
    return 7;
}

/* Its loop leads back to its first instruction. */
long count_down(long number);
__asm__(".text; .type count_down, @function; count_down: dec %rdi; jnz count_down; mov $42, %eax; ret;"
        ".size count_down, . - count_down");

static void calls(void)
{
    CHECK(hand_on(1) == 9 && nest(2) == 13 && count_down(5) == 42);
    for (volatile long does = 1; does >= 0; does--)
        if (!setjmp(escape))
            escapes(does);
}

static void hot_calls(void)
{
    for (long i = 0; i < 300000; i++)
        CHECK(hand_on(i) == i + 8);
}

static void indirect_function(void)
{
    static char text[1235];
    memset(text, 'x', sizeof text - 1);
    CHECK(strlen(text) == 1234);
}

static void *pass_markers(void *unused)
{
#pragma GCC unroll 4
    for (int i = 1; i <= 12; i++) {
        FURROW_VALUE("first", i);
        FURROW_VALUE("second", -i);
    }
    FURROW_EVENT("done", 1);
    return unused;
}

static void markers(void)
{
    pass_markers(NULL);
    FURROW_BEGIN();
    join(start_thread(pass_markers, NULL));
    FURROW_END();
}

FUNCTION static void window(void)
{
    *(volatile char *)kept = 1;
}

FUNCTION static void churn(void)
{
    kept = malloc(777);
    for (int i = 0; i < 200000; i++)
        free(realloc(malloc(24), 48 + i % 64));
    window();
    free(kept);
}

static void short_lives(void)
{
    churn();
}

static void failed_growth(void)
{
    kept = malloc(777);
    CHECK(!realloc(kept, (size_t)1 << 60));
    window();
}

/* Both blocks have one address. */
static void named_early(void)
{
    kept = malloc(777);
    hand_on((long)kept);
    free(kept);
    kept = malloc(777);
    window();
    hand_on((long)kept);
    window();
}

/* Each call has its array at the same address. */
FUNCTION static void use_local(bool names, bool escapes)
{
    char local[8];
    kept = local;
    if (names) {
        FURROW_WATCH("local", local, sizeof local);
        hand_on((long)local);
    }
    window();
    kept = NULL;
    if (escapes)
        longjmp(escape, 1);
}

static void named_locals(void)
{
    for (volatile int i = 0; i < 4; i++)
        if (!setjmp(escape))
            use_local(i % 2 == 0, i == 2);
}

static void after_a_thread(void)
{
    markers();
    churn();
}

CASES(CASE(calls), CASE(hot_calls), CASE(indirect_function), CASE(markers), CASE(short_lives),
      CASE(after_a_thread), CASE(failed_growth), CASE(named_early), CASE(named_locals))

/* Regions for --inside, --start-at, --stop-at and --markers. mark(N) stores to word N at FIXED, and the tests
 * look at which of those stores were recorded. Build it with -O2, for the tail calls. */
#include "check.h"

#include <furrow/markers.h>
#include <setjmp.h>

#define FUNCTION __attribute__((noipa))

static jmp_buf escape;
static sigjmp_buf signal_escape;
static void (*volatile action)(void);

static void mark(unsigned number)
{
    ((volatile uint32_t *)FIXED)[number] = 1;
}

__attribute__((constructor)) static void map_marks(void)
{
    map_fixed(PAGE, READ_WRITE, MAP_PRIVATE);
}

FUNCTION static void region(void)
{
    mark(1);
    action(); /* A tail call. */
}

static void run_region(void (*what)(void))
{
    action = what;
    mark(0);
    region();
    mark(9);
}

FUNCTION static void mark_two(void)
{
    mark(2);
}

static void tail_call(void)
{
    run_region(mark_two);
    run_region(mark_two);
}

static void recurse(void)
{
    action = mark_two;
    region();
    mark(3);
}

static void recursion(void)
{
    run_region(recurse);
}

static void jump(void)
{
    mark(2);
    longjmp(escape, 1);
}

static void jump_out(void)
{
    if (!setjmp(escape))
        run_region(jump);
    mark(8);
    run_region(mark_two);
}

static void catch_jump(void)
{
    action = jump;
    if (!setjmp(escape))
        region();
    mark(3);
}

static void jump_within(void)
{
    run_region(catch_jump);
}

HANDLER(mark_and_maybe_escape)
{
    mark(4);
    if (signal == SIGUSR2)
        siglongjmp(signal_escape, 1);
}

static void raise_both(void)
{
    CHECK(raise(SIGUSR1) == 0);
    if (!setjmp(escape))
        jump();
    CHECK(raise(SIGUSR2) == 0);
}

/* The signal stack lies above the region's frame. */
static void handlers(void)
{
    char stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    handle(SIGUSR1, mark_and_maybe_escape, SA_ONSTACK);
    handle(SIGUSR2, mark_and_maybe_escape, SA_ONSTACK);
    CHECK(raise(SIGUSR1) == 0);
    if (!sigsetjmp(signal_escape, 1))
        run_region(raise_both);
    mark(8);
}

static void *mark_five(void *unused)
{
    mark(5);
    return unused;
}

static void join_marker(void)
{
    join(start_thread(mark_five, NULL));
    mark(2);
}

static void other_thread(void)
{
    run_region(join_marker);
}

static void fork_and_return(void)
{
    pid_t child = fork();
    if (child == 0) {
        mark(6);
        arguments = NULL;
        return;
    }
    expect_exit(child, 0);
    mark(2);
}

static void forked(void)
{
    run_region(fork_and_return);
    if (!arguments)
        _exit(0);
}

FUNCTION static void start(void)
{
    mark(1);
}

FUNCTION static void stop(void)
{
    mark(3);
}

static void *start_elsewhere(void *unused)
{
    start();
    return unused;
}

static void switches(void)
{
    mark(0);
    start();
    start();
    join_marker();
    stop();
    mark(4);
    join(start_thread(start_elsewhere, NULL));
    mark(6);
    stop();
    mark(7);
}

static void markers(void)
{
    FURROW_END();
    mark(0);
    FURROW_BEGIN();
    mark(1);
    FURROW_BEGIN();
    join_marker();
    FURROW_END();
    mark(3);
    FURROW_END();
    mark(4);
    FURROW_BEGIN();
    run_region(mark_two);
    FURROW_END();
    mark(7);
}

CASES(CASE(tail_call), CASE(recursion), CASE(jump_out), CASE(jump_within), CASE(handlers), CASE(other_thread),
      CASE(forked), CASE(switches), CASE(markers))

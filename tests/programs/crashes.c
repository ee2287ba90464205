/* Makes four stores at FIXED with no branch between them and the fatal fault that the second argument names.
 * The case says what keeps a handler from running. */
#include "restrictions.h"

#define STORE_THEN(instruction)                                                                              \
    __asm__ volatile(".irp n, 0, 1, 2, 3; movl $1, 4 * \\n(%0); .endr; " instruction                         \
                     :                                                                                       \
                     : "D"(FIXED), "S"(past_the_end), "a"(SYS_getppid), "d"(0), "b"(0)                       \
                     : "memory")

static const void *past_the_end;
static int fatal_signal;

static void crash(void)
{
    switch (fatal_signal) {
    case SIGSEGV:
        STORE_THEN("mov (%%rbx), %%eax");
        break;
    case SIGBUS:
        STORE_THEN("mov (%%rsi), %%eax");
        break;
    case SIGFPE:
        STORE_THEN("div %%ebx");
        break;
    case SIGILL:
        STORE_THEN("ud2");
        break;
    case SIGTRAP:
        STORE_THEN("int3");
        break;
    default:
        STORE_THEN("syscall");
    }
}

static void prepare(void)
{
    fatal_signal = (int)strtol(arguments[2], NULL, 10);
    past_the_end = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    map_fixed(PAGE, READ_WRITE, MAP_PRIVATE);
    if (fatal_signal == SIGSYS)
        trap_call(SYS_getppid);
}

static void blocked(void)
{
    prepare();
    change_mask(SIG_BLOCK, fatal_signal);
    crash();
}

static void ignored(void)
{
    prepare();
    CHECK(signal(fatal_signal, SIG_IGN) == SIG_DFL);
    crash();
}

HANDLER(crash_in_handler)
{
    crash();
}

static void in_its_own_handler(void)
{
    prepare();
    handle(fatal_signal, crash_in_handler, 0);
    CHECK(raise(fatal_signal) == 0);
}

static void *crash_in_thread(void *unused)
{
    crash();
    return unused;
}

static void blocked_in_a_new_thread(void)
{
    prepare();
    change_mask(SIG_BLOCK, fatal_signal);
    join(start_thread(crash_in_thread, NULL));
}

static void blocked_and_pending(void)
{
    prepare();
    change_mask(SIG_BLOCK, fatal_signal);
    CHECK(raise(fatal_signal) == 0);
    crash();
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static void pending_for_any_thread(void)
{
    prepare();
    change_mask(SIG_BLOCK, fatal_signal);
    start_thread(wait_for_ever, NULL);
    CHECK(kill(getpid(), fatal_signal) == 0);
    crash();
}

static void without_room_for_the_handler(void)
{
    prepare();
    handle(SIGSEGV, crash_in_handler, 0);
    change_mask(SIG_BLOCK, SIGBUS);
    STORE_THEN("mov %%rdi, %%rsp; push %%rax");
}

CASES(CASE(blocked), CASE(ignored), CASE(in_its_own_handler), CASE(blocked_in_a_new_thread),
      CASE(blocked_and_pending), CASE(pending_for_any_thread), CASE(without_room_for_the_handler))

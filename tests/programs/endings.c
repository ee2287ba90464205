/* Makes 1,000 stores at FIXED, and then ends abruptly. */
#include "check.h"

static void store_all(void)
{
    volatile uint32_t *words = (uint32_t *)map_fixed(PAGE, READ_WRITE, MAP_PRIVATE);
    for (int i = 0; i < 1000; i++)
        words[i] = i;
}

static void segmentation_fault(void)
{
    store_all();
    *(volatile uint8_t *)(FIXED + PAGE) = 1;
}

static void fault_with_all_signals_blocked(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    segmentation_fault();
}

static void fault_without_a_stack(void)
{
    store_all();
    __asm__ volatile("xor %esp, %esp; push %rax");
}

static void illegal_instruction(void)
{
    store_all();
    __builtin_trap();
}

static void aborted(void)
{
    store_all();
    abort();
}

static void killed(void)
{
    store_all();
    kill(getpid(), SIGKILL);
}

static void terminated(void)
{
    store_all();
    kill(getpid(), SIGTERM);
}

static void replaced(void)
{
    store_all();
    execl("/bin/false", "false", NULL);
}

static atomic_bool stored;

static void *exit_when_stored(void *unused)
{
    while (!stored)
        usleep(200);
    _exit(3);
    return unused;
}

/* This thread makes no system call after its stores. */
static void exit_from_another_thread(void)
{
    start_thread(exit_when_stored, NULL);
    store_all();
    for (stored = true; stored;)
        continue;
}

static void *exec_when_stored(void *unused)
{
    while (!stored)
        usleep(200);
    execl("/bin/false", "false", NULL);
    return unused;
}

static void exec_from_another_thread(void)
{
    start_thread(exec_when_stored, NULL);
    store_all();
    for (stored = true; stored;)
        continue;
}

CASES(CASE(segmentation_fault), CASE(fault_with_all_signals_blocked), CASE(fault_without_a_stack),
      CASE(illegal_instruction), CASE(aborted), CASE(killed), CASE(terminated), CASE(replaced),
      CASE(exit_from_another_thread), CASE(exec_from_another_thread))

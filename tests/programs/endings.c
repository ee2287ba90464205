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

static void *end_when_stored(void *by_exec)
{
    while (!stored)
        usleep(200);
    if (by_exec)
        execl("/bin/false", "false", NULL);
    _exit(3);
}

/* This thread makes no system call after its stores. */
static void store_and_spin(void *by_exec)
{
    start_thread(end_when_stored, by_exec);
    store_all();
    for (stored = true; stored;)
        continue;
}

static void exit_from_another_thread(void)
{
    store_and_spin(NULL);
}

static void exec_from_another_thread(void)
{
    store_and_spin("yes");
}

CASES(CASE(segmentation_fault), CASE(fault_with_all_signals_blocked), CASE(fault_without_a_stack),
      CASE(illegal_instruction), CASE(aborted), CASE(killed), CASE(terminated), CASE(replaced),
      CASE(exit_from_another_thread), CASE(exec_from_another_thread))

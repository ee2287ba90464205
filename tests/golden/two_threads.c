/* The program in two_threads.furrow: two threads add to a table under a spin lock, and the first copies it.
 * The trace is recorded once for each format version, so that every later reader is held to it:
 *
 *     gcc -O1 -static -nostdlib -fno-stack-protector two_threads.c -o /tmp/two_threads
 *     furrow record -o two_threads.furrow -- /tmp/two_threads
 *     /usr/bin/python3 ../oracle/reference_decoder.py two_threads.furrow > two_threads.csv
 */
#include <linux/futex.h>
#include <linux/sched.h>
#include <sys/syscall.h>

enum { ROUNDS = 12, SLOTS = 4, STACK_BYTES = 4096 };

static int lock, table[SLOTS], copy[SLOTS];
static volatile int child_tid = -1; /* The kernel clears it when the child ends. */
static _Alignas(16) char child_stack[STACK_BYTES];

static void system_call(long number, long first, long second, long third)
{
    register long fourth __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(fourth)
                     : "rcx", "r11", "memory");
}

__attribute__((noinline)) static void add_to_table(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE))
            system_call(SYS_sched_yield, 0, 0, 0);
        table[round % SLOTS]++;
        __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
        system_call(SYS_sched_yield, 0, 0, 0);
    }
}

static void run_child(void)
{
    add_to_table();
    system_call(SYS_exit, 0, 0, 0);
}

static void start_child(void)
{
    long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID;
    long result = SYS_clone;
    register volatile int *cleared __asm__("r10") = &child_tid;
    __asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *%%rbx; 1:"
                     : "+a"(result)
                     : "D"(flags), "S"(child_stack + STACK_BYTES), "r"(cleared), "b"(run_child)
                     : "rcx", "r11", "memory");
}

void _start(void);

void _start(void)
{
    start_child();
    add_to_table();
    while (child_tid)
        system_call(SYS_futex, (long)&child_tid, FUTEX_WAIT, -1);

    int *to = copy, *from = table;
    long count = SLOTS;
    __asm__ volatile("rep movsl" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
    system_call(SYS_exit_group, copy[SLOTS - 1] != 2 * ROUNDS / SLOTS, 0, 0);
}

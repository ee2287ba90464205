/* The program in family.furrow, which has what two_threads.furrow lacks: a window, sites, allocations, lock
 * calls, a signal, a fork and a race. The files are made once for each format version, so that every later
 * reader is held to them:
 *
 *     gcc -O1 -g -fdebug-prefix-map=$PWD=/src -I../../include -static -nostdlib -fno-stack-protector \
 *         -fno-builtin family.c -o /tmp/family
 *     furrow record -o family.furrow --compress small --skip 2 --warmup 20 --capture malloc \
 *         --probe free:rdi -- /tmp/family
 *     /usr/bin/python3 ../oracle/reference_decoder.py family.furrow > family.csv
 *     furrow sql --format csv family.furrow 'SELECT * FROM events' > family.events.csv
 *     furrow info --json family.furrow > family.json
 *     furrow baseline learn --trust system_call -o family.baseline family.furrow
 *     furrow baseline list --json family.baseline > family.baseline.json
 */
#include <furrow/markers.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/sched.h>
#include <linux/signal.h>
#include <stddef.h>
#include <sys/syscall.h>

#ifdef __clang__ /* It only lints this program. */
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

enum { PAGE = 4096, TURNS = 4 };

static char *pages;
static volatile int *block;
static volatile int child_tid = -1; /* The kernel clears it when the child ends. */
static _Alignas(16) char child_stack[PAGE];

void *malloc(size_t size);
void free(void *pointer);
int pthread_spin_lock(int *lock);
void _start(void);

static APART long system_call(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* The recorder knows these three by their names. */
APART void *malloc(size_t size)
{
    return pages + size;
}

APART void free(void *pointer)
{
    *(char *)pointer = 0;
}

APART int pthread_spin_lock(int *lock)
{
    return __atomic_exchange_n(lock, 1, __ATOMIC_ACQUIRE);
}

static void take_turns(int parity)
{
    for (int turn = parity; turn < TURNS; turn += 2) {
        while (*block != turn)
            system_call(SYS_nanosleep, (long)(long[]){0, 10000000}, 0, 0, 0);
        FURROW_VALUE("turn", turn);
        *block = turn + 1;
    }
}

static void run_child(void)
{
    take_turns(1);
    system_call(SYS_exit, 0, 0, 0, 0);
}

static void run_threads(void)
{
    long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID;
    long result = SYS_clone;
    register volatile int *cleared __asm__("r10") = &child_tid;
    __asm__ volatile("syscall; test %%eax, %%eax; jnz 1f; call *%%rbx; 1:"
                     : "+a"(result)
                     : "D"(flags), "S"(child_stack + PAGE), "r"(cleared), "b"(run_child)
                     : "rcx", "r11", "memory");
    pthread_spin_lock((int *)pages);
    take_turns(0);
    while (child_tid)
        system_call(SYS_futex, (long)&child_tid, FUTEX_WAIT, -1, 0);
}

static void on_signal(int number)
{
    FURROW_EVENT("signal", number);
}

__attribute__((naked)) static void restore(void)
{
    __asm__("mov $15, %eax; syscall"); /* rt_sigreturn */
}

static void send_self(int number)
{
    system_call(SYS_kill, system_call(SYS_getpid, 0, 0, 0, 0), number, 0, 0);
}

void _start(void)
{
    pages = (char *)system_call(SYS_mmap, 0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
    FURROW_WATCH("lock", pages, sizeof(int));
    block = malloc(64);

    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTORER, .sa_restorer = restore};
    system_call(SYS_rt_sigaction, SIGUSR1, (long)&action, 0, sizeof action.sa_mask);
    send_self(SIGUSR1);
    if (system_call(SYS_fork, 0, 0, 0, 0) == 0)
        send_self(SIGTERM);
    system_call(SYS_wait4, -1, 0, 0, 0);

    run_threads();
    free((void *)block);
    system_call(SYS_munmap, (long)pages, 2 * PAGE, 0, 0);
    system_call(SYS_exit_group, 0, 0, 0, 0);
}

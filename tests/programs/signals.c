/* Signals that come from outside the running code: stacks, masks, timers and interrupted system calls. */
#include "check.h"

#include <execinfo.h>
#include <poll.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;

HANDLER(count)
{
    handled++;
}

static uint8_t alternate[1 << 16];

HANDLER(check_stack_and_masks)
{
    const ucontext_t *saved = context;
    stack_t now;
    bool on_alternate = (uintptr_t)&now - (uintptr_t)alternate < sizeof alternate;
    CHECK(on_alternate == (signal == SIGUSR1));
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == (on_alternate ? SS_ONSTACK : 0));
    CHECK(saved->uc_stack.ss_sp == alternate && saved->uc_stack.ss_size == sizeof alternate);
    CHECK(sigismember(&saved->uc_sigmask, SIGHUP) && !sigismember(&saved->uc_sigmask, signal));
    CHECK(is_blocked(SIGHUP) && is_blocked(signal) && !is_blocked(SIGTERM));
    CHECK(info->si_signo == signal && info->si_pid == getpid() && info->si_code == SI_TKILL);
    handled++;
}

static void alternate_stack(void)
{
    stack_t before;
    CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, &before) == 0);
    CHECK(before.ss_flags == SS_DISABLE);
    handle(SIGUSR1, check_stack_and_masks, SA_ONSTACK);
    handle(SIGUSR2, check_stack_and_masks, 0);
    change_mask(SIG_BLOCK, SIGHUP);
    CHECK(raise(SIGUSR1) == 0 && raise(SIGUSR2) == 0 && handled == 2);
    CHECK(is_blocked(SIGHUP) && !is_blocked(SIGUSR1));
}

/* Fills ymm0 to ymm15 and r8 to r11, and spins until *ticks is 50, with carry set. Stores the vectors, and
 * returns the sum of the integers and carry. */
uint64_t spin_with_registers(volatile sig_atomic_t *ticks, uint8_t vectors[16][32]);
extern const char spin_start[], spin_end[];
__asm__("spin_with_registers:\n"
        "   .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "   vmovdqu 32 * \\n(%rsi), %ymm\\n\n"
        "   .endr\n"
        "   mov $1, %r8; mov $20, %r9; mov $300, %r10; mov $4000, %r11; movq $50000, -128(%rsp); stc\n"
        "   movl $0, (%rdi)\n"
        "spin_start: mov (%rdi), %ecx; lea -50(%rcx), %ecx; jrcxz spin_end; jmp spin_start\n"
        "spin_end: mov -128(%rsp), %rax; adc %r8, %rax; add %r9, %rax; add %r10, %rax; add %r11, %rax\n"
        "   .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "   vmovdqu %ymm\\n, 32 * \\n(%rsi)\n"
        "   .endr\n"
        "   vzeroupper; ret\n");

HANDLER(clobber_vectors)
{
    const char *rip = (const char *)saved_registers(context)[REG_RIP];
    if (handled >= 0 && handled < 50) {
        CHECK(rip >= spin_start && rip < spin_end);
        handled++;
    }
    __asm__ volatile("vzeroall; xor %%r11d, %%r11d" : : : "r11");
}

static void set_timer(long microseconds)
{
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL) == 0);
}

static void timer_against_a_tight_loop(void)
{
    uint8_t vectors[16][32], expected[16][32];
    for (size_t i = 0; i < sizeof vectors; i++)
        vectors[i / 32][i % 32] = expected[i / 32][i % 32] = i % 251 + 1;
    handled = -1;
    handle(SIGALRM, clobber_vectors, SA_RESTART);
    set_timer(500);
    CHECK(spin_with_registers(&handled, vectors) == 54322);
    set_timer(0);
    CHECK(memcmp(vectors, expected, sizeof vectors) == 0);
}

static int compare_bytes(const void *left, const void *right)
{
    return *(const uint8_t *)left - *(const uint8_t *)right;
}

/* Signals land among calls, returns, string instructions and system calls. */
static void timer_against_busy_code(void)
{
    handle(SIGALRM, count, SA_RESTART);
    set_timer(300);
    while (handled < 200) {
        uint8_t bytes[256];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = i * 37 + 11;
        qsort(bytes, sizeof bytes, 1, compare_bytes);
        for (size_t i = 0; i < sizeof bytes; i++)
            CHECK(bytes[i] == i);
        CHECK(getppid() > 0);
    }
    set_timer(0);
}

static int ends[2];

/* Signals the main thread once it sleeps in the given call. Then, after the handler, feeds the pipe. */
static void *interrupt(void *number)
{
    wait_until_in_call(getpid(), (long)number);
    CHECK(tgkill(getpid(), getpid(), SIGUSR1) == 0);
    while (!handled)
        usleep(200);
    CHECK(write(ends[1], "x", 1) == 1);
    return NULL;
}

static pthread_t start_interrupter(long number, int flags)
{
    CHECK(pipe(ends) == 0);
    handle(SIGUSR1, count, flags);
    return start_thread(interrupt, (void *)number);
}

long read_one_byte(int fd, char *byte);
__asm__("read_one_byte: mov $1, %edx; xor %eax, %eax\n"
        "read_instruction: syscall; ret\n");

static void read_is_interrupted(void)
{
    char byte;
    pthread_t thread = start_interrupter(SYS_read, 0);
    CHECK(read_one_byte(ends[0], &byte) == -EINTR && handled == 1);
    join(thread);
}

static void read_is_restarted(void)
{
    char byte;
    pthread_t thread = start_interrupter(SYS_read, SA_RESTART);
    CHECK(read_one_byte(ends[0], &byte) == 1 && handled == 1);
    join(thread);
}

static void waits_with_a_mask_are_interrupted(void)
{
    sigset_t none;
    sigemptyset(&none);
    change_mask(SIG_BLOCK, SIGUSR1);
    for (int i = 0; i < 4; i++) {
        handled = 0;
        pthread_t thread = start_interrupter(i < 2 ? SYS_ppoll : SYS_rt_sigsuspend, i % 2 ? SA_RESTART : 0);
        CHECK((i < 2 ? ppoll(NULL, 0, NULL, &none) : sigsuspend(&none)) == -1 && errno == EINTR);
        CHECK(handled == 1 && is_blocked(SIGUSR1));
        join(thread);
    }
}

static void sleep_is_interrupted(void)
{
    struct timespec left = {0};
    pthread_t thread = start_interrupter(SYS_clock_nanosleep, SA_RESTART);
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_sec = 1000}, &left) == EINTR);
    CHECK(handled == 1 && left.tv_sec > 500);
    join(thread);
}

enum { ROUNDS = 2000 };

HANDLER(feed_pipe)
{
    CHECK(write(ends[1], "x", 1) == 1);
}

static void *signal_each_round(void *round)
{
    for (int i = 1; i <= ROUNDS; i++) {
        while (*(atomic_int *)round != i)
            sched_yield();
        CHECK(tgkill(getpid(), getpid(), SIGUSR1) == 0);
    }
    return NULL;
}

/* Only the handler can end the read, so a signal that is held back across the system call hangs this. */
static void no_lost_wake_up(void)
{
    atomic_int round = 0;
    CHECK(pipe(ends) == 0);
    handle(SIGUSR1, feed_pipe, SA_RESTART);
    pthread_t thread = start_thread(signal_each_round, &round);
    for (int i = 1; i <= ROUNDS; i++) {
        char byte;
        round = i;
        for (volatile int delay = 0; delay < i % 100 * 10; delay++)
            continue;
        CHECK(read(ends[0], &byte, 1) == 1);
    }
    join(thread);
}

static void clean_up(void *unused)
{
    handled = unused == NULL;
}

static void *wait_for_cancellation(void *tid)
{
    char byte;
    pthread_cleanup_push(clean_up, NULL);
    *(atomic_int *)tid = gettid();
    CHECK(read(ends[0], &byte, 1) == 1);
    pthread_cleanup_pop(0);
    return NULL;
}

static void cancellation(void)
{
    atomic_int tid = 0;
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_thread(wait_for_cancellation, &tid);
    while (!tid)
        usleep(200);
    wait_until_in_call(tid, SYS_read);
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED && handled == 1);
}

HANDLER(check_value)
{
    CHECK(info->si_value.sival_int == handled++);
}

static void queued_in_order(void)
{
    handle(SIGRTMIN, check_value, 0);
    change_mask(SIG_BLOCK, SIGRTMIN);
    for (int i = 0; i < 50; i++)
        CHECK(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
    CHECK(handled == 0);
    change_mask(SIG_UNBLOCK, SIGRTMIN);
    CHECK(handled == 50);
}

HANDLER(raise_again)
{
    int before = ++handled;
    if (before < 10)
        CHECK(raise(signal) == 0 && handled == 10);
}

static void nested(void)
{
    handle(SIGUSR1, raise_again, SA_NODEFER);
    CHECK(raise(SIGUSR1) == 0 && handled == 10);
}

static void every_signal_is_the_programs(void)
{
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action;
        if (signal == SIGKILL || signal == SIGSTOP || (signal > SIGSYS && signal < SIGRTMIN))
            continue;
        CHECK(sigaction(signal, NULL, &action) == 0);
        CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
        handled = 0;
        handle(signal, count, (int)SA_RESETHAND);
        CHECK(sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == count);
        CHECK(action.sa_flags & SA_RESETHAND && !(action.sa_flags & (SA_ONSTACK | SA_RESTART)));
        CHECK(raise(signal) == 0 && handled == 1);
        CHECK(sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    }
}

static void taken_by_sigwait(void)
{
    sigset_t all, pending;
    sigfillset(&all);
    handle(SIGSEGV, count, 0);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && is_blocked(SIGSEGV) && raise(SIGSEGV) == 0);
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGSEGV));
    CHECK(sigwaitinfo(&all, NULL) == SIGSEGV && handled == 0);
}

static void bad_pointers_are_refused(void)
{
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, FIXED, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, NULL, FIXED, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_rt_sigaction, 999, NULL, NULL, 8) == -1 && errno == EINVAL);
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, FIXED, NULL, 8) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_sigaltstack, FIXED, NULL) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_execve, FIXED, FIXED, FIXED) == -1 && errno == EFAULT);
}

HANDLER(unwind_through_frame)
{
    void *frames[16];
    int depth = backtrace(frames, COUNT(frames));
    CHECK(depth > 3 && frames[2] == (void *)saved_registers(context)[REG_RIP]);
    handled++;
}

static void backtrace_in_handler(void)
{
    handle(SIGUSR1, unwind_through_frame, 0);
    CHECK(raise(SIGUSR1) == 0 && handled == 1);
}

CASES(CASE(alternate_stack), CASE(timer_against_a_tight_loop), CASE(timer_against_busy_code),
      CASE(read_is_interrupted), CASE(read_is_restarted), CASE(waits_with_a_mask_are_interrupted),
      CASE(sleep_is_interrupted), CASE(no_lost_wake_up), CASE(cancellation), CASE(queued_in_order),
      CASE(nested), CASE(every_signal_is_the_programs), CASE(taken_by_sigwait),
      CASE(bad_pointers_are_refused), CASE(backtrace_in_handler))

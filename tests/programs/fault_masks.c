/* The signals of faults, blocked, ignored and sent like any others. */
#include "restrictions.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
static volatile int handled;
static siginfo_t seen;

HANDLER(remember)
{
    seen = *info;
    handled++;
}

static sigset_t only(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static bool is_pending(int signal)
{
    sigset_t set;
    CHECK(sigpending(&set) == 0);
    return sigismember(&set, signal);
}

static void block_some(void)
{
    change_mask(SIG_BLOCK, SIGSEGV);
    change_mask(SIG_BLOCK, SIGTRAP);
}

static void *expect_some_blocked(void *unused)
{
    char status[4096] = "";
    CHECK(is_blocked(SIGSEGV) && is_blocked(SIGTRAP) && !is_blocked(SIGBUS) && !is_blocked(SIGUSR1));
    CHECK(read(open("/proc/thread-self/status", O_RDONLY), status, sizeof status - 1) > 0);
    CHECK(strstr(status, "SigBlk:\t0000000000000410\n"));
    return unused;
}

HANDLER(swap_masks)
{
    sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;
    CHECK(is_blocked(SIGSEGV) && sigismember(saved, SIGSEGV) && !sigismember(saved, SIGBUS));
    sigdelset(saved, SIGSEGV);
    sigaddset(saved, SIGBUS);
}

static void seen_by_handlers_threads_and_children(void)
{
    block_some();
    join(start_thread(expect_some_blocked, NULL));
    pid_t child = fork();
    expect_some_blocked(NULL);
    if (child == 0)
        _exit(0);
    expect_exit(child, 0);
    handle(SIGUSR1, swap_masks, 0);
    CHECK(raise(SIGUSR1) == 0 && !is_blocked(SIGSEGV) && is_blocked(SIGBUS) && is_blocked(SIGTRAP));
}

static void kept_across_exec(void)
{
    if (!arguments[2]) {
        block_some();
        CHECK(raise(SIGSEGV) == 0 && kill(getpid(), SIGTRAP) == 0 && execl("/", "/", NULL) == -1);
        CHECK(execl(arguments[0], arguments[0], arguments[1], "again", NULL) == 0);
    }
    expect_some_blocked(NULL);
    CHECK(is_pending(SIGSEGV) && is_pending(SIGTRAP));
}

static void pending_until_unblocked(void)
{
    for (const int *signal = fault_signals; signal < fault_signals + COUNT(fault_signals); signal++) {
        handled = 0;
        handle(*signal, remember, 0);
        change_mask(SIG_BLOCK, *signal);
        CHECK(raise(*signal) == 0 && raise(*signal) == 0);
        CHECK(sigqueue(getpid(), *signal, (union sigval){.sival_int = 42}) == 0);
        CHECK(usleep(100) == 0 && is_pending(*signal) && handled == 0);
        CHECK(syscall(SYS_sigaltstack, FIXED, NULL) == -1 && errno == EFAULT);
        change_mask(SIG_UNBLOCK, *signal);
        CHECK(handled == 2 && seen.si_code == SI_QUEUE && seen.si_value.sival_int == 42);
    }
}

static void taken_by_waiting(void)
{
    for (const int *signal = fault_signals; signal < fault_signals + COUNT(fault_signals); signal++) {
        sigset_t set = only(*signal), none;
        struct signalfd_siginfo read_info;
        handled = sigemptyset(&none);
        handle(*signal, remember, 0);
        change_mask(SIG_BLOCK, *signal);
        CHECK(kill(getpid(), *signal) == 0 && sigwaitinfo(&set, &seen) == *signal);
        CHECK(seen.si_code == SI_USER && seen.si_pid == getpid() && !is_pending(*signal));
        CHECK(raise(*signal) == 0 && read(signalfd(-1, &set, 0), &read_info, sizeof read_info) > 0);
        CHECK(read_info.ssi_code == SI_TKILL && handled == 0);
        CHECK(raise(*signal) == 0 && sigsuspend(&none) == -1 && handled == 1 && is_blocked(*signal));
    }
}

/* As a crash reporter does, to die of the original fault. */
HANDLER(queue_again)
{
    if (handled++ == 0)
        CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), signal, info) == 0 && is_pending(signal));
    else
        CHECK(info->si_addr == FIXED && mprotect(FIXED, PAGE, READ_WRITE) == 0);
}

static void queued_by_its_own_handler(void)
{
    handle(SIGSEGV, queue_again, 0);
    *(volatile uint8_t *)map_fixed(PAGE, PROT_NONE, MAP_PRIVATE) = 1;
    CHECK(handled == 2);
}

static atomic_int spinning;

static void *spin(void *unused)
{
    for (spinning++; spinning;)
        __builtin_ia32_pause();
    return unused;
}

/* The kernel may pick the running thread, which has to pass the signal on. */
static void sent_to_a_process_with_threads(void)
{
    sigset_t set = only(SIGSEGV);
    handle(SIGSEGV, remember, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    pthread_t thread = start_thread(spin, NULL);
    while (!spinning)
        usleep(100);
    for (int i = 0; i < 5; i++) {
        CHECK(sigqueue(getpid(), SIGSEGV, (union sigval){.sival_int = i}) == 0 && usleep(1000) == 0);
        CHECK(sigwaitinfo(&set, &seen) == SIGSEGV && seen.si_value.sival_int == i);
    }
    CHECK(pthread_kill(thread, SIGSEGV) == 0 && usleep(1000) == 0 && !is_pending(SIGSEGV));
    spinning = 0;
    join(thread);
    change_mask(SIG_UNBLOCK, SIGSEGV);
    CHECK(handled == 0);
}

/* The recorder follows these pointers itself, to learn where the kernel may write. */
static void bad_pointers_while_one_is_pending(void)
{
    int ends[2];
    struct sockaddr address;
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    pthread_t thread = start_thread(spin, NULL);
    while (!spinning)
        usleep(100);
    CHECK(kill(getpid(), SIGSEGV) == 0);
    for (int i = 0; i < 10; i++) {
        CHECK(recvmsg(ends[0], (struct msghdr *)FIXED, MSG_DONTWAIT) == -1 && errno == EFAULT);
        CHECK(getsockname(ends[0], &address, (socklen_t *)FIXED) == -1 && errno == EFAULT);
    }
    spinning = 0;
    join(thread);
    CHECK(is_pending(SIGSEGV));
}

static void *sleep_for_ever(void *tid)
{
    *(atomic_int *)tid = gettid();
    pause();
    return NULL;
}

/* The other thread sleeps, so the signal comes back to this one whenever the recorder holds signals. */
static void handlers_run_while_one_is_pending(void)
{
    static atomic_int tid;
    handle(SIGUSR1, remember, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    start_thread(sleep_for_ever, &tid);
    while (!tid)
        usleep(100);
    wait_until_in_call(tid, SYS_pause);
    CHECK(kill(getpid(), SIGSEGV) == 0 && raise(SIGUSR1) == 0);
    for (volatile int i = 0; i < 200000; i++) /* It fills a buffer. */
        continue;
    CHECK(handled == 1 && is_pending(SIGSEGV));
}

static void *send_then_wake(void *number)
{
    wait_until_in_call(getpid(), (long)number);
    CHECK(tgkill(getpid(), getpid(), SIGSEGV) == 0 && tgkill(getpid(), getpid(), SIGFPE) == 0);
    CHECK(usleep(5000) == 0 && tgkill(getpid(), getpid(), SIGUSR1) == 0);
    return NULL;
}

static void blocked_or_ignored_ones_wake_nobody(void)
{
    sigset_t set = only(SIGSEGV);
    handle(SIGUSR1, remember, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    CHECK(signal(SIGFPE, SIG_IGN) == SIG_DFL);
    for (int i = 0; i < 2; i++) {
        pthread_t thread = start_thread(send_then_wake, (void *)(i ? SYS_rt_sigsuspend : (long)SYS_pause));
        CHECK((i ? sigsuspend(&set) : pause()) == -1 && handled == i + 1);
        join(thread);
        CHECK(!is_blocked(SIGFPE) && !is_pending(SIGFPE) && is_pending(SIGSEGV));
    }
}

static int pipe_ends[2];
static atomic_int futex_word;
static bool interrupts;

/* The handled signal follows the blocked one at once, so that it may come before the call has started again.
 */
static void *send_then_end_call(void *number)
{
    wait_until_in_call(getpid(), (long)number);
    CHECK(tgkill(getpid(), getpid(), SIGSEGV) == 0 && tgkill(getpid(), getpid(), SIGUSR1) == 0);
    while (!handled)
        usleep(100);
    if (!interrupts) {
        wait_until_in_call(getpid(), (long)number);
        CHECK(write(pipe_ends[1], "x", 1) == 1);
        futex_word = 1;
        CHECK(syscall(SYS_futex, &futex_word, FUTEX_WAKE, 1) >= 0);
    }
    return NULL;
}

static long sleep_in(long number)
{
    char bytes[64];
    if (number == SYS_poll)
        return syscall(SYS_poll, &(struct pollfd){.fd = pipe_ends[0], .events = POLLIN}, 1, -1);
    return number == SYS_read ? read(pipe_ends[0], bytes, sizeof bytes)
                              : syscall(SYS_futex, &futex_word, FUTEX_WAIT, 0, NULL);
}

/* The recorder lets these calls sleep with SIGSEGV open. Only the handler of the other signal may decide how
 * they end. */
static void sent_to_calls_that_can_restart(void)
{
    static const long numbers[] = {SYS_read, SYS_futex, SYS_poll};
    sigset_t set = only(SIGSEGV);
    change_mask(SIG_BLOCK, SIGSEGV);
    for (unsigned i = 0; i < 20 * COUNT(numbers); i++) {
        long number = numbers[i % COUNT(numbers)];
        handle(SIGUSR1, remember, i % 2 ? SA_RESTART : 0);
        interrupts = i % 2 == 0 || number == SYS_poll;
        futex_word = handled = 0;
        CHECK(pipe(pipe_ends) == 0);
        pthread_t thread = start_thread(send_then_end_call, (void *)number);
        CHECK((sleep_in(number) == -1 && errno == EINTR) == interrupts);
        join(thread);
        CHECK(handled == 1 && sigwaitinfo(&set, NULL) == SIGSEGV);
        CHECK(close(pipe_ends[0]) == 0 && close(pipe_ends[1]) == 0);
    }
}

enum { LONG_WRITE_BYTES = 1 << 18 };

static void *send_then_drain(void *number)
{
    static char bytes[LONG_WRITE_BYTES];
    wait_until_in_call(getpid(), (long)number);
    CHECK(tgkill(getpid(), getpid(), SIGSEGV) == 0 && usleep(5000) == 0);
    if ((long)number != SYS_write)
        CHECK(write(pipe_ends[1], "x", 1) == 1);
    while ((long)number == SYS_write && read(pipe_ends[0], bytes, sizeof bytes) > 0)
        continue;
    return NULL;
}

static void blocked_ones_cut_no_call_short(void)
{
    static char bytes[LONG_WRITE_BYTES];
    static const long numbers[] = {SYS_read, SYS_poll, SYS_write};
    sigset_t set = only(SIGSEGV);
    handle(SIGSEGV, remember, 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    for (const long *number = numbers; number < numbers + COUNT(numbers); number++) {
        CHECK(pipe(pipe_ends) == 0);
        pthread_t thread = start_thread(send_then_drain, (void *)*number);
        CHECK(*number == SYS_write ? write(pipe_ends[1], bytes, sizeof bytes) == sizeof bytes
                                   : sleep_in(*number) == 1);
        CHECK(close(pipe_ends[1]) == 0);
        join(thread);
        CHECK(handled == 0 && sigwaitinfo(&set, NULL) == SIGSEGV);
    }
}

static void *take_and_answer(void *unused)
{
    sigset_t set = only(SIGSEGV);
    while (sigwaitinfo(&set, NULL) == SIGSEGV)
        CHECK(write(pipe_ends[1], "x", 1) == 1);
    return unused;
}

static void *send_for_ever(void *unused)
{
    for (int sent = 1; kill(getpid(), SIGSEGV) == 0; sent++)
        while (handled < sent)
            usleep(1);
    return unused;
}

/* The kernel prefers the first thread, which must pass each signal on before it sleeps or goes on sleeping.
 */
static void passed_on_by_a_sleeping_thread(void)
{
    CHECK(pipe(pipe_ends) == 0);
    change_mask(SIG_BLOCK, SIGSEGV);
    start_thread(take_and_answer, NULL);
    start_thread(send_for_ever, NULL);
    for (; handled < 200; handled++)
        CHECK(sleep_in(SYS_read) == 1);
}

static volatile bool blocks;

HANDLER(expect_unblocked)
{
    CHECK(!blocks || signal == SIGUSR1);
    CHECK(!sigismember(&((ucontext_t *)context)->uc_sigmask, SIGILL) || signal != SIGILL);
    handled++;
}

static void *send_until_told(void *unused)
{
    for (int i = 0; spinning; i++) {
        CHECK(tgkill(getpid(), getpid(), i % 3 ? SIGILL : SIGUSR1) == 0);
        CHECK(i % 5 || kill(getpid(), SIGILL) == 0);
        usleep(1);
    }
    return unused;
}

/* Signals land in every step of changing the mask and of making a call. */
static void sent_while_the_mask_changes(void)
{
    handle(SIGILL, expect_unblocked, 0);
    handle(SIGUSR1, expect_unblocked, 0);
    change_mask(SIG_BLOCK, SIGILL);
    spinning = true;
    pthread_t thread = start_thread(send_until_told, NULL);
    while (handled < 1000) {
        blocks = true;
        CHECK(getppid() > 0 && is_blocked(SIGILL) && !is_blocked(SIGSEGV) && !is_blocked(SIGUSR1));
        blocks = false;
        change_mask(SIG_UNBLOCK, SIGILL);
        CHECK(getppid() > 0 && !is_blocked(SIGILL));
        change_mask(SIG_BLOCK, SIGILL);
    }
    spinning = false;
    join(thread);
}

static void discarded_when_ignored(void)
{
    change_mask(SIG_BLOCK, SIGBUS);
    CHECK(raise(SIGBUS) == 0 && signal(SIGBUS, SIG_IGN) == SIG_DFL && !is_pending(SIGBUS));
    CHECK(raise(SIGBUS) == 0 && is_pending(SIGBUS));
}

static void pending_at_the_end(void)
{
    block_some();
    CHECK(raise(SIGSEGV) == 0 && kill(getpid(), SIGTRAP) == 0);
    trap_call(SYS_getppid);
}

static void kept_when_going_native(void)
{
    block_some();
    pthread_t thread = start_thread(spin, NULL);
    while (!spinning)
        usleep(100);
    CHECK(raise(SIGSEGV) == 0 && kill(getpid(), SIGTRAP) == 0);
    go_native();
    spinning = 0;
    join(thread);
    expect_some_blocked(NULL);
    CHECK(is_pending(SIGSEGV) && is_pending(SIGTRAP));
}

HANDLER(refuse_call)
{
    saved_registers(context)[REG_RAX] = -EPERM;
}

static void fork_is_trapped(void)
{
    handle(SIGSYS, refuse_call, 0);
    trap_call(SYS_fork);
    CHECK(syscall(SYS_fork) == -1 && errno == EPERM);
}

CASES(CASE(seen_by_handlers_threads_and_children), CASE(kept_across_exec), CASE(pending_until_unblocked),
      CASE(taken_by_waiting), CASE(queued_by_its_own_handler), CASE(sent_to_a_process_with_threads),
      CASE(blocked_or_ignored_ones_wake_nobody), CASE(sent_while_the_mask_changes),
      CASE(discarded_when_ignored), CASE(pending_at_the_end), CASE(kept_when_going_native),
      CASE(fork_is_trapped), CASE(bad_pointers_while_one_is_pending), CASE(handlers_run_while_one_is_pending),
      CASE(sent_to_calls_that_can_restart), CASE(blocked_ones_cut_no_call_short),
      CASE(passed_on_by_a_sleeping_thread))

/* Calls that wait under a signal mask of their own. The thread's mask blocks SIGHUP, and the call's SIGUSR2.
 */
#include "check.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

enum {
    UNSUPPORTED = 77,
    /* Of io_uring, from Linux 6.13. */
    ENTER_IN_REGION = 1 << 6,
    REGISTER_REGION = 34,
};

static const uint64_t waiting_mask = UINT64_C(1) << (SIGUSR2 - 1);
static const struct {
    const uint64_t *mask;
    uint64_t size, unused;
} sized_mask = {&waiting_mask, sizeof waiting_mask, 0};
static volatile int handled;

HANDLER(check_masks)
{
    const sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;
    CHECK(is_blocked(SIGUSR2) && is_blocked(signal) && !is_blocked(SIGHUP));
    CHECK(sigismember(saved, SIGHUP) && !sigismember(saved, SIGUSR2));
    handled++;
}

static void *interrupt(void *number)
{
    wait_until_in_call(getpid(), (long)number);
    CHECK(tgkill(getpid(), getpid(), SIGUSR1) == 0);
    return NULL;
}

/* Makes the call twice: with the signal open in the thread's own mask, and with it blocked and pending. */
static void expect(long result, long number, const long values[6], void (*prepare)(void))
{
    handle(SIGUSR1, check_masks, SA_RESTART);
    change_mask(SIG_BLOCK, SIGHUP);
    for (int blocked = 0; blocked < 2; blocked++) {
        handled = 0;
        change_mask(blocked ? SIG_BLOCK : SIG_UNBLOCK, SIGUSR1);
        pthread_t thread = blocked ? (pthread_t)raise(SIGUSR1) : start_thread(interrupt, (void *)number);
        if (prepare)
            prepare();
        long got = syscall(number, values[0], values[1], values[2], values[3], values[4], values[5]);
        CHECK((got < 0 ? -errno : got) == result && handled == 1);
        CHECK(is_blocked(SIGHUP) && !is_blocked(SIGUSR2) && is_blocked(SIGUSR1) == blocked);
        if (!blocked)
            join(thread);
    }
}

static void require(bool is_supported)
{
    if (!is_supported)
        _exit(UNSUPPORTED);
}

static void polls(void)
{
    struct epoll_event event;
    long mask = (long)&waiting_mask, epoll = epoll_create1(0);
    expect(-EINTR, SYS_rt_sigsuspend, (long[6]){mask, 8}, NULL);
    expect(-EINTR, SYS_ppoll, (long[6]){0, 0, 0, mask, 8}, NULL);
    expect(-EINTR, SYS_pselect6, (long[6]){[5] = (long)&sized_mask}, NULL);
    expect(-EINTR, SYS_epoll_pwait, (long[6]){epoll, (long)&event, 1, -1, mask, 8}, NULL);
    require(syscall(SYS_epoll_pwait2, -1, 0, 0, 0, 0, 0) == -1 && errno != ENOSYS);
    expect(-EINTR, SYS_epoll_pwait2, (long[6]){epoll, (long)&event, 1, 0, mask, 8}, NULL);
}

static aio_context_t aio;

static void submit_read(void)
{
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PREAD, .aio_fildes = open(arguments[0], O_RDONLY)};
    CHECK(syscall(SYS_io_submit, aio, 1, (struct iocb *[]){&request}) == 1);
}

static void asynchronous_reads(void)
{
    struct io_event events[2];
    require(syscall(SYS_io_setup, 4, &aio) == 0);
    const long values[6] = {(long)aio, 2, 2, (long)events, 0, (long)&sized_mask};
    expect(-EINTR, SYS_io_pgetevents, values, NULL);
    expect(1, SYS_io_pgetevents, values, submit_read);
}

static struct io_uring_params ring;
static uint8_t *queues;

static int make_ring(unsigned flags)
{
    ring = (struct io_uring_params){.flags = flags};
    int fd = (int)syscall(SYS_io_uring_setup, 8, &ring);
    require(fd >= 0 && (ring.features & IORING_FEAT_EXT_ARG));
    queues = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
    return fd;
}

/* An entry of zeros does nothing. */
static void submit_nothing(void)
{
    ++*(atomic_uint *)(queues + ring.sq_off.tail);
}

static void rings(void)
{
    long fd = make_ring(0), waits = IORING_ENTER_GETEVENTS, mask = (long)&waiting_mask;
    expect(-EINTR, SYS_io_uring_enter, (long[6]){fd, 0, 9, waits, mask, 8}, NULL);
    expect(1, SYS_io_uring_enter, (long[6]){fd, 1, 9, waits, mask, 8}, submit_nothing);
    expect(0, SYS_io_uring_enter,
           (long[6]){fd, 0, 9, waits | IORING_ENTER_EXT_ARG, (long)&sized_mask, sizeof sized_mask}, NULL);
}

/* Returns a ring whose second set of arguments has the mask. */
static long make_ring_with_region(bool in_own_memory)
{
    int fd = make_ring(IORING_SETUP_R_DISABLED);
    uint64_t *words = in_own_memory ? mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : NULL;
    uint64_t region[8] = {(uint64_t)words, PAGE, in_own_memory}, request[4] = {(uint64_t)region, 1};
    require(syscall(SYS_io_uring_register, fd, REGISTER_REGION, request, 1) == 0);
    CHECK(syscall(SYS_io_uring_register, fd, IORING_REGISTER_ENABLE_RINGS, NULL, 0) == 0);
    if (!in_own_memory)
        words = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, (off_t)region[3]);
    words[8 + 3] = (uint64_t)&waiting_mask;
    words[8 + 4] = sizeof waiting_mask;
    return fd;
}

static void rings_with_registered_arguments(void)
{
    long flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG | ENTER_IN_REGION;
    const long fds[] = {make_ring_with_region(true), make_ring_with_region(false)};
    for (size_t i = 0; i < COUNT(fds); i++)
        expect(-EINTR, SYS_io_uring_enter, (long[6]){fds[i], 0, 1, flags, 64, 64}, NULL);
}

/* A child waits for SIGUSR1 and has not blocked it. */
static void waiting_does_not_save_from_a_fatal_signal(void)
{
    for (int by_descriptor = 0; by_descriptor < 2; by_descriptor++) {
        pid_t child = fork();
        if (child == 0) {
            sigset_t set;
            struct signalfd_siginfo info;
            CHECK(sigemptyset(&set) == 0 && sigaddset(&set, SIGUSR1) == 0);
            int fd = by_descriptor ? signalfd(-1, &set, 0) : -1;
            start_thread(interrupt, (void *)(by_descriptor ? SYS_read : (long)SYS_rt_sigtimedwait));
            _exit(by_descriptor ? (int)read(fd, &info, sizeof info) : sigwaitinfo(&set, NULL));
        }
        int status = 0;
        CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    }
}

CASES(CASE(polls), CASE(asynchronous_reads), CASE(rings), CASE(rings_with_registered_arguments),
      CASE(waiting_does_not_save_from_a_fatal_signal))

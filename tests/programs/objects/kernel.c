/* Makes system calls that write into `arena`, and prints what each must have written: its name, an offset and
 * a size. It fails if a call changes any other byte there. */
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SLOT = 512 };

_Alignas(16) char arena[8 * SLOT];
static char before[sizeof arena];
static char *const a = arena, *const b = arena + 2 * SLOT, *const c = arena + 3 * SLOT,
                   *const d = arena + 4 * SLOT;
static const char *call;
static int ends[2];

/* Checks the call before, and poisons the arena. */
static void next(void)
{
    if (memcmp(before, arena, sizeof arena) != 0) {
        fprintf(stderr, "%s wrote elsewhere\n", call);
        exit(1);
    }
    memset(arena, 0xa5, sizeof arena);
}

static void wrote(const void *start, size_t size)
{
    ptrdiff_t offset = (const char *)start - arena;
    printf("%s %td %zu\n", call, offset, size);
    memcpy(before + offset, start, size);
}

#define CALL(name, ...) (call = #name, memcpy(before, arena, sizeof arena), syscall(SYS_##name, __VA_ARGS__))
#define FIXED(type, name, ...) (CALL(name, __VA_ARGS__), wrote(a, sizeof(type)), next())
#define COUNTED(name, ...) (wrote(a, (size_t)CALL(name, __VA_ARGS__)), next())

static void send_ten(int fd)
{
    if (write(fd, "0123456789", 10) != 10)
        exit(2);
}

static void of_fixed_size(void)
{
    FIXED(struct stat, fstat, 0, a);
    FIXED(struct stat, newfstatat, AT_FDCWD, "/", a, 0);
    FIXED(struct statx, statx, AT_FDCWD, "/", 0, STATX_ALL, a);
    FIXED(struct statfs, statfs, "/", a);
    FIXED(int[2], pipe2, a, 0);
    FIXED(int[2], socketpair, AF_UNIX, SOCK_STREAM, 0, a);
    FIXED(struct timespec, clock_gettime, CLOCK_MONOTONIC, a);
    FIXED(struct timeval, gettimeofday, a, NULL);
    FIXED(struct itimerval, getitimer, ITIMER_REAL, a);
    FIXED(struct utsname, uname, a);
    FIXED(struct rusage, getrusage, RUSAGE_SELF, a);
    FIXED(struct rlimit, prlimit64, 0, RLIMIT_STACK, NULL, a);
    FIXED(struct sysinfo, sysinfo, a);
    FIXED(struct tms, times, a);
    FIXED(stack_t, sigaltstack, NULL, a);
    FIXED(long, rt_sigprocmask, SIG_BLOCK, NULL, a, 8);
    FIXED(long[4], rt_sigaction, SIGUSR1, NULL, a, 8);
    FIXED(int, ioctl, ends[0], FIONREAD, a);
    *(int *)a = 0;
    FIXED(int, futex, a, FUTEX_LOCK_PI_PRIVATE, 0, NULL);
    FIXED(int, futex, b, FUTEX_WAKE_OP_PRIVATE, 1, 1, a, FUTEX_OP(FUTEX_OP_SET, 1, FUTEX_OP_CMP_EQ, 0));
}

static void of_counted_size(void)
{
    send_ten(ends[1]);
    COUNTED(read, ends[0], a, SLOT);
    COUNTED(pread64, open("/proc/self/exe", O_RDONLY), a, 7, 1);
    COUNTED(getrandom, a, 33, 0);
    COUNTED(getcwd, a, 2 * SLOT);
    COUNTED(readlink, "/proc/self/exe", a, 5);
    COUNTED(getdents64, open("/", O_RDONLY), a, SLOT);
    COUNTED(sched_getaffinity, 0, 2 * SLOT, a);
}

static void of_nothing(void)
{
    CALL(read, -1, a, SLOT);
    next();
    CALL(read, open("/dev/null", O_RDONLY), a, SLOT);
    next();
    CALL(nanosleep, &(struct timespec){0, 1}, a);
    next();
    CALL(futex, a, FUTEX_WAKE_PRIVATE, 1, NULL, b);
    next();
    CALL(getgroups, 0, a);
    next();
    CALL(recvfrom, ends[0], a, 1, 0, b, (void *)8);
    next();
}

static void of_waiting(void)
{
    struct pollfd *polled = memcpy(a, (struct pollfd[]){{ends[0], POLLIN, 1}, {ends[1], POLLOUT, 1}}, 16);
    CALL(poll, polled, 2, 0);
    wrote(&polled[0].revents, sizeof(short));
    wrote(&polled[1].revents, sizeof(short));
    next();
    int epoll = epoll_create(1);
    epoll_ctl(epoll, EPOLL_CTL_ADD, ends[1], &(struct epoll_event){.events = EPOLLOUT});
    FIXED(struct epoll_event, epoll_wait, epoll, a, 9, 0);
    memset(a, 0, sizeof(fd_set));
    FD_SET(ends[1], (fd_set *)a);
    FIXED(long, select, ends[1] + 1, NULL, a, NULL, NULL);
}

static void of_children(void)
{
    long child = CALL(clone, CLONE_PARENT_SETTID | SIGCHLD, NULL, a, NULL, 0);
    if (child == 0)
        _exit(3);
    wrote(a, sizeof(int));
    next();
    CALL(wait4, child, a, 0, b);
    wrote(a, sizeof(int));
    wrote(b, sizeof(struct rusage));
    next();
    struct clone_args arguments = {CLONE_PARENT_SETTID, .parent_tid = (size_t)b, .exit_signal = SIGCHLD};
    child = CALL(clone3, &arguments, sizeof arguments);
    if (child == 0)
        _exit(3);
    if (child > 0) /* Containers forbid the call. */
        wrote(b, sizeof(int));
    wait(NULL);
    next();
}

static void of_vectors(int sender, int receiver)
{
    struct iovec vectors[] = {{a, 4}, {b, 0}, {c, 100}, {d, 100}};
    send_ten(ends[1]);
    CALL(readv, ends[0], vectors, 4);
    wrote(a, 4);
    wrote(c, 6);
    next();

    socklen_t *length = memcpy(c, &(socklen_t){3}, sizeof *length); /* Too little for the address. */
    send_ten(sender);
    CALL(recvfrom, receiver, a, 6, MSG_TRUNC, b, length);
    wrote(a, 6);
    wrote(b, 3);
    wrote(length, sizeof *length);
    next();

    struct mmsghdr *message =
        memcpy(d, &(struct mmsghdr){{b, 100, vectors, 3, NULL, 0, 0}, 0}, sizeof *message);
    send_ten(sender);
    CALL(recvmmsg, receiver, message, 1, 0, NULL);
    wrote(a, 4);
    wrote(c, 6);
    wrote(b, message->msg_hdr.msg_namelen);
    wrote(&message->msg_hdr.msg_namelen, sizeof(socklen_t));
    wrote(&message->msg_hdr.msg_controllen, sizeof(size_t) + sizeof(int));
    wrote(&message->msg_len, sizeof message->msg_len);
    next();

    struct msghdr header = {NULL, 0, vectors, 1, b, 100, 0};
    setsockopt(receiver, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    send_ten(sender);
    CALL(recvmsg, receiver, &header, 0);
    wrote(a, 4);
    wrote(b, CMSG_SPACE(sizeof(struct ucred)));
    next();
}

int main(void)
{
    int sockets[2];
    if (pipe(ends) || socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) ||
        bind(sockets[0], &(struct sockaddr){AF_UNIX, ""}, sizeof(sa_family_t)))
        return 2;
    next();
    of_fixed_size();
    of_counted_size();
    of_nothing();
    of_waiting();
    of_children();
    of_vectors(sockets[0], sockets[1]);

    char *block = malloc(100);
    send_ten(ends[1]);
    long count = read(ends[0], block + 20, 80);
    free(block);
    return count != 10;
}

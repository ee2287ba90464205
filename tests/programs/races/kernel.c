/* The orders that the kernel makes, its accesses to the program's buffers, and descriptors. */
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "cases.h"

/* Two channels. The first thread sends into the first, and the second is ready from the start. */
static int ends[2][2], set, listener, file;
static struct sockaddr_in place;
static char buffer[10000];

static void send_byte(int descriptor) { sink = write(descriptor, &(uint64_t){1}, sizeof(uint64_t)); }

static void receive_byte(int descriptor) { sink = read(descriptor, &(uint64_t){0}, sizeof(uint64_t)); }

static void make_pipe(int *pair) { sink = pipe(pair); }
static void make_socket_pair(int *pair) { socketpair(AF_UNIX, SOCK_STREAM, 0, pair); }
static void make_counter(int *pair) { pair[1] = dup(pair[0] = eventfd(0, 0)); }

static void make_named_pipe(int *pair)
{
    char path[40];
    snprintf(path, sizeof path, "named-pipe-%d", getpid());
    mkfifo(path, 0600);
    TIMES (2) pair[turn] = open(path, O_RDWR);
    unlink(path);
}

static void start_listening(void)
{
    socklen_t size = sizeof place;
    place = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&place, size) || listen(listener, 1))
        abort();
    getsockname(listener, (struct sockaddr *)&place, &size);
}

static int make_client(void)
{
    int client = socket(AF_INET, SOCK_STREAM, 0);
    sink = connect(client, (struct sockaddr *)&place, sizeof place);
    return client;
}

static void make_connection(int *pair)
{
    if (!listener)
        start_listening();
    pair[1] = make_client();
    pair[0] = accept(listener, NULL, NULL);
}

static void await_by_poll(int descriptor)
{
    poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, -1);
}

static void await_by_select(int descriptor)
{
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(descriptor, &readable);
    select(descriptor + 1, &readable, NULL, NULL, NULL);
}

static void await_by_epoll(int descriptor)
{
    struct epoll_event event = {.events = EPOLLIN};
    set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, descriptor, &event);
    epoll_wait(set, &event, 1, -1);
}

static void await_duplicate(int descriptor) { receive_byte(fcntl(descriptor, F_DUPFD_CLOEXEC, 50)); }
static void await_as_input(int descriptor) { receive_byte(dup2(descriptor, STDIN_FILENO)); }

THREAD(write_and_send)
{
    shared = 1; /* other_pipe, other_pair, other_counter, other_client, other_poll, other_epoll */
    send_byte(ends[0][1]);
}

static void hand_over(void (*make)(int *), void (*await)(int), int awaited)
{
    TIMES (2) make(ends[turn]);
    send_byte(ends[1][1]);
    pthread_t thread = start(write_and_send, 0);
    TIMES (awaited ? 4 : 0) nap();
    await(ends[awaited][0]);
    sink = shared; /* other_pipe, other_pair, other_counter, other_client, other_poll, other_epoll */
    pthread_join(thread, NULL);
}
CLEAN(socket_pair) { hand_over(make_socket_pair, receive_byte, 0); }
CLEAN(named_pipe) { hand_over(make_named_pipe, receive_byte, 0); }
CLEAN(counter) { hand_over(make_counter, receive_byte, 0); }
CLEAN(connection) { hand_over(make_connection, receive_byte, 0); }
CLEAN(poll) { hand_over(make_pipe, await_by_poll, 0); }
CLEAN(select) { hand_over(make_pipe, await_by_select, 0); }
CLEAN(epoll) { hand_over(make_counter, await_by_epoll, 0); }
CLEAN(duplicate) { hand_over(make_pipe, await_duplicate, 0); }
CLEAN(standard_input) { hand_over(make_pipe, await_as_input, 0); }
RACY(other_pipe) { hand_over(make_pipe, receive_byte, 1); }
RACY(other_pair) { hand_over(make_socket_pair, receive_byte, 1); }
RACY(other_counter) { hand_over(make_counter, receive_byte, 1); }
RACY(other_client) { hand_over(make_connection, receive_byte, 1); }
RACY(other_poll) { hand_over(make_pipe, await_by_poll, 1); }
RACY(other_epoll) { hand_over(make_pipe, await_by_epoll, 1); }

THREAD(write_and_close)
{
    shared = 1;
    close(ends[0][1]);
}
THREAD(read_at_end)
{
    receive_byte(ends[0][0]);
    sink = shared;
}
CLEAN(end_of_pipe)
{
    make_pipe(ends[0]);
    run_pair(write_and_close, read_at_end);
}

THREAD(write_and_connect)
{
    shared = 1;
    make_client();
}
THREAD(accept_and_read)
{
    if (other)
        await_by_epoll(listener);
    else
        accept(listener, NULL, NULL);
    sink = shared;
}
CLEAN(accept)
{
    start_listening();
    run_pair(write_and_connect, accept_and_read);
}
CLEAN(watched_listener)
{
    other = 1;
    start_listening();
    run_pair(write_and_connect, accept_and_read);
}

static void handle(int number) { sink = number + shared; /* other_signal */ }

static sigset_t block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return all;
}

THREAD(await_signal)
{
    sigset_t rest = block_signals();
    sigdelset(&rest, SIGALRM);
    sigsuspend(&rest);
}
THREAD(write_and_set_timer)
{
    shared = 1;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
}
CLEAN(timer)
{
    block_signals();
    signal(SIGALRM, handle);
    run_pair(write_and_set_timer, await_signal);
}
CLEAN(handler)
{
    block_signals();
    pthread_t thread = start(await_signal, 0);
    signal(SIGALRM, SIG_IGN);
    shared = 1;
    signal(SIGALRM, handle);
    pid_t parent = getpid();
    if (fork() == 0)
        _exit(kill(parent, SIGALRM));
    pthread_join(thread, NULL);
}
THREAD(write_and_kill)
{
    shared = 1; /* other_signal */
    kill(getpid(), SIGUSR1);
}
THREAD(raise_alarm)
{
    TIMES (4) nap();
    raise(SIGALRM);
    await_signal_body(id);
}
RACY(other_signal)
{
    block_signals();
    signal(SIGALRM, handle);
    run_pair(write_and_kill, raise_alarm);
}
THREAD(take_signal)
{
    sigset_t all = block_signals();
    if (other)
        sink = read(signalfd(-1, &all, 0), buffer, sizeof(struct signalfd_siginfo));
    else
        sigwaitinfo(&all, NULL);
    sink = shared;
}
CLEAN(awaited_signal)
{
    block_signals();
    for (other = 0; other < 2; other++) run_pair(write_and_kill, take_signal);
}

THREAD(change_buffer)
{
    ((volatile char *)buffer)[9000] = 1; /* read_into, written_from, scattered, gathered */
}
static void race_on_buffer(void *(*routine)(void *))
{
    file = open("/dev/zero", O_RDWR);
    run_pair(routine, change_buffer);
}
THREAD(read_into) { sink = read(file, buffer, sizeof buffer); /* read_into */ }
RACY(read_into) { race_on_buffer(read_into); }
THREAD(write_from) { sink = write(file, buffer, sizeof buffer); /* written_from */ }
RACY(written_from) { race_on_buffer(write_from); }
static const struct iovec parts[] = {{buffer, 10}, {buffer + 8999, 2}};
THREAD(scatter) { sink = readv(file, parts, 2); /* scattered */ }
RACY(scattered) { race_on_buffer(scatter); }
THREAD(gather) { sink = writev(file, parts, 2); /* gathered */ }
RACY(gathered) { race_on_buffer(gather); }
THREAD(read_beside) { sink = read(file, buffer, 9000) + write(file, buffer + 9001, 999); }
CLEAN(beside_buffer) { race_on_buffer(read_beside); }
THREAD(read_little) { sink = read(ends[0][0], buffer, sizeof buffer); }
CLEAN(short_read)
{
    make_pipe(ends[0]);
    send_byte(ends[0][1]);
    race_on_buffer(read_little);
}
static struct stat status;
static struct rlimit limit;
THREAD(get_status)
{
    stat("/", &status);              /* shared_status */
    getrlimit(RLIMIT_STACK, &limit); /* shared_status */
}
RACY(shared_status) { run_many(2, get_status); }

enum { MESSAGE_BYTES = 4000 + sizeof(char *) };
THREAD(send_blocks)
{
    TIMES (50) {
        char *block = calloc(1, MESSAGE_BYTES);
        struct iovec message = {memcpy(block, &block, sizeof(void *)), MESSAGE_BYTES};
        sink = writev(ends[0][1], &message, 1);
    }
}
THREAD(free_blocks)
{
    TIMES (50) {
        char *volatile block;
        sink = read(ends[0][0], buffer, MESSAGE_BYTES);
        memcpy((char **)&block, buffer, sizeof block);
        block[100] = 1;
        free(block);
    }
}
CLEAN(sent_buffer)
{
    make_pipe(ends[0]);
    run_pair(free_blocks, send_blocks);
}

THREAD(use_or_close)
{
    usleep(id == other ? 0 : 20000);
    if (id)
        close(file); /* closed_in_use, used_after_close */
    else
        sink = write(file, "", 1); /* closed_in_use, used_after_close */
}
RACY(closed_in_use)
{
    file = open("/dev/null", O_WRONLY);
    run_many(2, use_or_close);
}
RACY(used_after_close)
{
    other = 1;
    case_closed_in_use();
}
THREAD(open_and_close)
{
    TIMES (30) {
        int pair[2];
        make_pipe(pair);
        send_byte(pair[1]);
        close(pair[0]);
        close(pair[1]);
        close(open("/dev/null", O_RDONLY));
    }
}
CLEAN(reused_descriptors) { run_many(3, open_and_close); }

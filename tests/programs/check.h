/* check.h: what the self-checking test programs share.
 *
 * A program lists its cases with CASES(CASE(a), CASE(b)), and runs the one that its first argument names. It
 * prints "ok" if that returns. The tests find the names by reading the source. */
#ifndef FURROW_TESTS_CHECK_H
#define FURROW_TESTS_CHECK_H

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define PAGE ((size_t)4096)
#define FIXED ((uint8_t *)0x70000000) /* Free in every process, and known to the tests. */
#define READ_WRITE (PROT_READ | PROT_WRITE)

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)

static inline void check_that(bool holds, const char *text, const char *file, int line)
{
    if (!holds) {
        dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, text, errno);
        _exit(99);
    }
}

struct test_case {
    const char *name;
    void (*run)(void);
};

static char **arguments; /* The program's argv. */

/* clang-format off */
#define CASE(function) {#function, function}
/* clang-format on */
#define CASES(...)                                                                                           \
    int main(int argc, char **argv)                                                                          \
    {                                                                                                        \
        static const struct test_case cases[] = {__VA_ARGS__};                                               \
        return run_case(cases, COUNT(cases), argc, argv);                                                    \
    }

static inline void say(const char *line)
{
    CHECK(dprintf(STDOUT_FILENO, "%s\n", line) > 0);
}

static inline int run_case(const struct test_case *cases, size_t count, int argc, char **argv)
{
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run();
            say("ok");
            return 0;
        }
    }
    return 98;
}

static inline uint8_t *map_fixed(size_t bytes, int protection, int sharing)
{
    CHECK(mmap(FIXED, bytes, protection, sharing | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == FIXED);
    return FIXED;
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    CHECK(sigaction(signal, &action, NULL) == 0);
}

/* Defines a handler for handle(). Its body may use `signal`, `info` and `context`. */
#define HANDLER(name)                                                                                        \
    static void name(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t *info,            \
                     __attribute__((unused)) void *context)

static inline greg_t *saved_registers(void *context)
{
    return ((ucontext_t *)context)->uc_mcontext.gregs;
}

static inline void change_mask(int how, int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline bool is_blocked(int signal)
{
    sigset_t set;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
    return sigismember(&set, signal);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread)
{
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void expect_exit(pid_t child, int code)
{
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == code);
}

/* Returns once a thread of this process sleeps in the system call `number`. */
static inline void wait_until_in_call(pid_t tid, long number)
{
    char path[64];
    CHECK(snprintf(path, sizeof path, "/proc/self/task/%d/syscall", tid) > 0);
    for (;; usleep(200)) {
        char text[32] = "", *end;
        int fd = open(path, O_RDONLY);
        CHECK(fd >= 0 && read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
        if (strtol(text, &end, 10) == number && end != text)
            return;
    }
}

#endif

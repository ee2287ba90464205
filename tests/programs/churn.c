/* Keeps starting threads and children, faulting, sleeping and rewriting code under a fast timer, so that a
 * tracer that comes or goes catches it in the middle of each. It prints its pid. Each line of input is
 * answered once every activity has gone on, and at the end of the input it prints "ok". */
#include "check.h"

#include <setjmp.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/time.h>

static sigjmp_buf recovery;

HANDLER(ignore)
{
}

HANDLER(recover)
{
    siglongjmp(recovery, 1);
}

static void *echo(void *value)
{
    return value;
}

static void run_thread(void)
{
    CHECK(join(start_thread(echo, FIXED)) == FIXED);
}

static void run_children(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(3);
    expect_exit(child, 3);
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
    expect_exit(child, 0);
}

static void fault(void)
{
    if (!sigsetjmp(recovery, true))
        *(volatile uint8_t *)(FIXED + PAGE) = 1;
    if (!sigsetjmp(recovery, true))
        ((void (*)(void))(FIXED + PAGE))();
}

/* The kernel restarts neither call by itself. */
static void sleep_undisturbed(void)
{
    change_mask(SIG_BLOCK, SIGALRM);
    change_mask(SIG_BLOCK, SIGCHLD);
    int fd = epoll_create1(EPOLL_CLOEXEC);
    CHECK(epoll_wait(fd, &(struct epoll_event){0}, 1, 20) == 0 && close(fd) == 0);
    CHECK(usleep(20000) == 0);
}

static void rewrite_code(void)
{
    static int version;
    uint8_t code[] = {0xb8, 0, 0, 0, 0, 0xc3}; /* mov $version, %eax ; ret */
    version++;
    memcpy(code + 1, &version, sizeof version);
    CHECK(mprotect(FIXED, PAGE, READ_WRITE) == 0);
    memcpy(FIXED, code, sizeof code);
    CHECK(mprotect(FIXED, PAGE, PROT_READ | PROT_EXEC) == 0);
    CHECK(((int (*)(void))FIXED)() == version);
}

static struct activity {
    void (*run)(void);
    atomic_bool has_run;
} activities[] = {{.run = run_thread},
                  {.run = run_children},
                  {.run = fault},
                  {.run = sleep_undisturbed},
                  {.run = rewrite_code}};

static void *repeat(void *argument)
{
    for (struct activity *activity = argument;; activity->has_run = true) {
        activity->run();
        usleep(300);
    }
    return NULL;
}

static void *answer(void *unused)
{
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (char line[32]; fgets(line, sizeof line, stdin); say("0"))
        for (size_t i = 0; i < COUNT(activities); i++)
            for (activities[i].has_run = false; !activities[i].has_run;)
                usleep(1000);
    say("ok");
    _exit(0);
    return unused;
}

/* With an argument, the main thread ends first. */
int main(int argc, __attribute__((unused)) char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    map_fixed(2 * PAGE, PROT_NONE, MAP_PRIVATE);
    handle(SIGALRM, ignore, SA_RESTART);
    handle(SIGSEGV, recover, 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    for (size_t i = 0; i < COUNT(activities); i++)
        start_thread(repeat, &activities[i]);
    pthread_t answering = start_thread(answer, NULL);
    if (argc > 1)
        pthread_exit(NULL);
    join(answering);
}

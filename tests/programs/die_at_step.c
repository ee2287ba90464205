/* A library to preload into furrow. The moments just before and just after each ptrace request are numbered
 * from 1, and at the one that DIE_AT_STEP names, the supervisor is killed; with KILL_FRONT, the front is.
 * With SIGNAL_FIRST, the first thread that is seized gets SIGUSR1, and stops for it. With SIGNAL_HELD, the
 * first that is let go gets it just before. */
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POKES_A_STEP = 16 }; /* They are all alike. */

__attribute__((constructor)) static void spare_the_program(void)
{
    unsetenv("LD_PRELOAD");
}

static void step(void)
{
    static atomic_long steps;
    const char *last = getenv("DIE_AT_STEP");
    if (!last || ++steps != strtol(last, NULL, 10))
        return;
    dprintf(STDERR_FILENO, "killed at the step\n");
    pid_t front = getppid();
    kill(getenv("KILL_FRONT") ? front : getpid(), SIGKILL);
    while (getppid() == front)
        usleep(100);
}

static bool signal_once(const char *setting, pid_t tid)
{
    static atomic_bool sent;
    return getenv(setting) && !atomic_exchange(&sent, true) && syscall(SYS_tkill, tid, SIGUSR1) == 0;
}

long ptrace(enum __ptrace_request request, ...)
{
    static atomic_uint pokes;
    va_list list;
    va_start(list, request);
    pid_t tid = va_arg(list, pid_t);
    void *address = va_arg(list, void *), *data = va_arg(list, void *);
    va_end(list);
    bool counts = request != PTRACE_POKETEXT || pokes++ % POKES_A_STEP == 0;
    if (counts)
        step();
    if (request == PTRACE_DETACH)
        signal_once("SIGNAL_HELD", tid);
    long result = ((__typeof__(&ptrace))dlsym(RTLD_NEXT, "ptrace"))(request, tid, address, data);
    if (request == PTRACE_SEIZE && signal_once("SIGNAL_FIRST", tid))
        waitid(P_PID, (id_t)tid, &(siginfo_t){0}, WSTOPPED | WNOWAIT | __WALL);
    if (counts)
        step();
    return result;
}

// Leaves functions in every way. Each marker is named after the callers that it should have, innermost first.
// Build it with -O2 for the tail calls. It prints the number of markers that it passed in this process.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <furrow/markers.h>
#include <pthread.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noipa))
#define CALLERS(names)                                                                                       \
    do {                                                                                                     \
        FURROW_EVENT(names, 0);                                                                              \
        passed = passed + 1;                                                                                 \
    } while (0)

enum { STACK_BYTES = 1 << 16 };

static volatile int passed;
static sigjmp_buf landing;
static ucontext_t scheduler, coroutines[2];
static char low_stack[STACK_BYTES];

FUNCTION void tail_callee()
{
    CALLERS("main");
}

FUNCTION void tail_caller()
{
    passed = passed + 0;
    tail_callee();
}

FUNCTION void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        CALLERS("recurse recurse recurse main");
    passed = passed + 0;
}

FUNCTION int compare(const void *, const void *)
{
    CALLERS("sort main");
    return 0;
}

FUNCTION void sort()
{
    int pair[2] = {};
    FURROW_WATCH("pair", pair, sizeof pair);
    qsort(pair, 2, sizeof *pair, compare);
    CALLERS("main");
}

FUNCTION void copy(char *to, const char *from, size_t size)
{
    memcpy(to, from, size);
    CALLERS("main");
}

FUNCTION void leap(int depth)
{
    if (depth > 0)
        leap(depth - 1);
    else if (depth == 0)
        siglongjmp(landing, 1);
    passed = passed + 0;
}

FUNCTION void land()
{
    if (!sigsetjmp(landing, 0))
        leap(3);
    CALLERS("main");
}

struct cleanup {
    __attribute__((always_inline)) ~cleanup()
    {
        CALLERS("catcher main");
    }
};

FUNCTION void thrower()
{
    throw 1;
}

FUNCTION void unwound()
{
    cleanup on_the_way;
    thrower();
}

FUNCTION void catcher()
{
    try {
        unwound();
    } catch (int) {
        CALLERS("main");
    }
}

FUNCTION void handler(int number)
{
    CALLERS("interrupted signals main");
    if (number == SIGUSR2)
        siglongjmp(landing, 1);
}

FUNCTION void interrupted(int number)
{
    raise(number);
    CALLERS("signals main");
}

FUNCTION void signals(char *signal_stack)
{
    stack_t stack = {signal_stack, signal_stack ? 0 : static_cast<int>(SS_DISABLE), STACK_BYTES};
    struct sigaction action = {};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK;
    if (sigaltstack(&stack, nullptr) || sigaction(SIGUSR1, &action, nullptr) ||
        sigaction(SIGUSR2, &action, nullptr))
        abort();
    interrupted(SIGUSR1);
    if (!sigsetjmp(landing, 1))
        interrupted(SIGUSR2);
    CALLERS("main");
}

FUNCTION void yield(int number)
{
    swapcontext(&coroutines[number], &scheduler);
    CALLERS("coroutine");
}

FUNCTION void coroutine(int number)
{
    for (int i = 0; i < 2; i++)
        yield(number);
    CALLERS("");
}

FUNCTION void resume(int number)
{
    swapcontext(&scheduler, &coroutines[number]);
    CALLERS("schedule main");
}

FUNCTION void prepare(int number, char *stack)
{
    getcontext(&coroutines[number]);
    coroutines[number].uc_stack = {stack, 0, STACK_BYTES};
    coroutines[number].uc_link = &scheduler;
    makecontext(&coroutines[number], reinterpret_cast<void (*)()>(coroutine), 1, number);
}

FUNCTION void schedule(char *high_stack)
{
    prepare(0, low_stack);
    prepare(1, high_stack);
    for (int i = 0; i < 6; i++)
        resume(i % 2);
    CALLERS("main");
}

FUNCTION void child()
{
    FURROW_EVENT("parent main", 0);
    _exit(0);
}

FUNCTION void parent()
{
    if (fork() == 0)
        child();
    if (vfork() == 0)
        child();
    while (wait(nullptr) > 0)
        continue;
    CALLERS("main");
}

FUNCTION void *worker(void *)
{
    CALLERS("");
    return nullptr;
}

int main()
{
    char high_stack[STACK_BYTES];
    tail_caller();
    recurse(3);
    sort();
    copy(high_stack, low_stack, 100);
    copy(high_stack, low_stack, 100);
    land();
    catcher();
    signals(low_stack);
    signals(high_stack);
    signals(nullptr);
    schedule(high_stack);
    parent();
    pthread_t thread;
    if (pthread_create(&thread, nullptr, worker, nullptr) || pthread_join(thread, nullptr))
        abort();
    printf("%d\n", passed);
}

/* Long runs for windows: "threads" has three count at once, and "forever" never ends. */
#include "check.h"

static void *count(void *rounds)
{
    for (volatile uintptr_t i = 0; i != (uintptr_t)rounds; i++)
        continue;
    return NULL;
}

static void threads(void)
{
    void *rounds = (void *)3000000;
    pthread_t first = start_thread(count, rounds), second = start_thread(count, rounds);
    count(rounds);
    join(first);
    join(second);
}

static void forever(void)
{
    start_thread(count, (void *)UINTPTR_MAX);
    count((void *)UINTPTR_MAX);
}

static void children(void)
{
    pid_t child = fork();
    count((void *)100000);
    if (child == 0)
        _exit(3);
    expect_exit(child, 3);
    CHECK(system("exit 0") == 0); // NOLINT(cert-env33-c): this is a vfork and an exec.
    join(start_thread(count, (void *)1000));
}

CASES(CASE(threads), CASE(forever), CASE(children))

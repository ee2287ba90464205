/* Two threads take turns on one processor, and write to one cache line. The program prints how often a thread
 * found that the other had run. The argument says what else they do. */
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { TURNS = 12 };

static struct {
    _Alignas(64) volatile long last;
    volatile long turns;
} line;

static const char *mode;

static void *work(void *which)
{
    bool uses_atomics = strcmp(mode, "atomics") == 0, makes_calls = strcmp(mode, "calls") == 0;
    _Atomic long own = 0;
    for (unsigned pass = 0; line.turns < TURNS; pass++) {
        if (line.last != (long)which)
            line.turns++;
        line.last = (long)which;
        if (uses_atomics && pass % 64 == 0)
            own++;
        if (makes_calls && pass % 256 == 0)
            syscall(SYS_getppid);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (argc != 2 || sched_setaffinity(0, sizeof one, &one) != 0)
        return 1;
    mode = argv[1];
    pthread_t other;
    pthread_create(&other, NULL, work, (void *)1);
    work((void *)2);
    pthread_join(other, NULL);
    printf("%ld\n", line.turns);
    return 0;
}

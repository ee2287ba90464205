/* Two threads work at once and under a spin lock, for argv[1] rounds; then a child process works too. One
 * instruction has more accesses than a batch holds. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CELLS = 64, BOLT_BYTES = 5000, ROUNDS_BETWEEN_LOCKS = 16 };

volatile long cloth[2][CELLS], tally;
static char bolt[2][BOLT_BYTES];
static atomic_int lock, started;
static long rounds;

__attribute__((noinline)) static void weave(long side)
{
    for (int i = 0; i < CELLS; i++)
        cloth[side][i] += i;
    __builtin_prefetch(bolt);
}

__attribute__((used)) static void never_called(void)
{
    tally = 0;
}

static void *work(void *argument)
{
    long side = argument != NULL;
    for (started++; started < 2;)
        sched_yield();
    char *to = bolt[side];
    long count = BOLT_BYTES;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
    for (long round = 0; round < rounds; round++) {
        weave(side);
        if (round % ROUNDS_BETWEEN_LOCKS)
            continue;
        while (atomic_exchange(&lock, 1))
            sched_yield();
        weave(side);
        tally++;
        atomic_store_explicit(&lock, 0, memory_order_release);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    rounds = strtol(argv[argc - 1], NULL, 10);
    pthread_t thread;
    pthread_create(&thread, NULL, work, &rounds);
    work(NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        weave(0);
    else
        wait(NULL);
    return 0;
}

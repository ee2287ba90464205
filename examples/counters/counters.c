/* Two threads with two bugs: their counters share a cache line, and both store a result without a lock. */
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 2, ROUNDS = 100 };

static _Alignas(64) long counters[THREADS];
static _Alignas(64) long result;
static pthread_barrier_t round_over;

static void *count(void *argument)
{
    long *counter = argument;
    for (int round = 0; round < ROUNDS; round++) {
        *counter += round;
        pthread_barrier_wait(&round_over);
    }
    result = *counter;
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&round_over, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, &counters[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", result);
    return 0;
}

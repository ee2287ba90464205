/* locks.c: two threads that do little but take one mutex, which is the worst case for ordering threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 2, SLOTS = 64 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static long slots[SLOTS];
static long rounds;

static void *count_up(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        pthread_mutex_lock(&mutex);
        slots[i % SLOTS]++;
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 2 || (rounds = strtol(argv[1], NULL, 10)) <= 0) {
        fputs("usage: locks ROUNDS\n", stderr);
        return 2;
    }
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, count_up, NULL) != 0)
            return 2;
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    long total = 0;
    for (int i = 0; i < SLOTS; i++)
        total += slots[i];
    return total != THREADS * rounds;
}

/* short_threads.c: many threads, a few at a time, that each do a little under one mutex. Half are detached.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t done;
static long total, step;

static void *add(void *unused)
{
    long own = step;
    pthread_mutex_lock(&mutex);
    total += own;
    pthread_mutex_unlock(&mutex);
    sem_post(&done);
    return unused;
}

int main(int argc, char **argv)
{
    long pairs = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    step = argc;
    sem_init(&done, 0, 0);
    for (long i = 0; i < pairs; i++) {
        pthread_t detached, joined;
        if (pthread_create(&detached, NULL, add, NULL) != 0 || pthread_create(&joined, NULL, add, NULL) != 0)
            return 2;
        pthread_detach(detached);
        pthread_join(joined, NULL);
        sem_wait(&done);
        sem_wait(&done);
    }
    return pairs <= 0 || total != 2 * pairs * step;
}

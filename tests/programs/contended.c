/* Threads take tickets in three ways, and each writes to its ticket's place in `taken`. So the order of those
 * places tells the true order of the writes to `counter`. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { THREADS = 3, ROUNDS = 20000 };

atomic_long counter;
volatile char taken[THREADS * ROUNDS];
static atomic_int spin_lock;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t start;

static long take_plainly(void)
{
    long ticket = atomic_load_explicit(&counter, memory_order_relaxed);
    atomic_store_explicit(&counter, ticket + 1, memory_order_relaxed);
    return ticket;
}

static long take(const char *way)
{
    if (strcmp(way, "add") == 0)
        return atomic_fetch_add(&counter, 1);
    long ticket;
    if (strcmp(way, "mutex") == 0) {
        pthread_mutex_lock(&mutex);
        ticket = take_plainly();
        pthread_mutex_unlock(&mutex);
        return ticket;
    }
    while (atomic_exchange(&spin_lock, 1))
        sched_yield();
    ticket = take_plainly();
    atomic_store_explicit(&spin_lock, 0, memory_order_release);
    return ticket;
}

static void *work(void *way)
{
    pthread_barrier_wait(&start);
    for (int i = 0; i < ROUNDS; i++)
        taken[take(way)] = 1;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, argv[argc - 1]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

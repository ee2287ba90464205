/* Threads or processes take turns to fill an array at FIXED from its start. So the stores to it, in their
 * true order, have rising addresses. */
#include "check.h"

#include <semaphore.h>

enum { STORES = 3000, WORKERS = 3 };

static volatile size_t filled; /* Or GCC 12 repeats a loop's last store. */
static void (*lock)(void), (*unlock)(void);
static pthread_barrier_t barrier;

static void *fill_under_lock(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < STORES / WORKERS; i++) {
        lock();
        ((volatile uint32_t *)FIXED)[filled++] = 1;
        unlock();
        if (i % 50 == 0)
            sched_yield();
    }
    return unused;
}

static void contend(void (*take)(void), void (*release)(void))
{
    pthread_t threads[WORKERS];
    lock = take;
    unlock = release;
    map_fixed(3 * PAGE, READ_WRITE, MAP_PRIVATE);
    CHECK(pthread_barrier_init(&barrier, NULL, WORKERS) == 0);
    for (int i = 0; i < WORKERS; i++)
        threads[i] = start_thread(fill_under_lock, NULL);
    for (int i = 0; i < WORKERS; i++)
        join(threads[i]);
    CHECK(filled == STORES);
}

static pthread_mutex_t the_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_mutex(void)
{
    pthread_mutex_lock(&the_mutex);
}

static void unlock_mutex(void)
{
    pthread_mutex_unlock(&the_mutex);
}

static void mutex(void)
{
    contend(lock_mutex, unlock_mutex);
}

static pthread_spinlock_t the_spin_lock;

static void lock_spin(void)
{
    pthread_spin_lock(&the_spin_lock);
}

static void unlock_spin(void)
{
    pthread_spin_unlock(&the_spin_lock);
}

static void library_spin_lock(void)
{
    CHECK(pthread_spin_init(&the_spin_lock, PTHREAD_PROCESS_PRIVATE) == 0);
    contend(lock_spin, unlock_spin);
}

static atomic_bool taken;

static void exchange(void)
{
    for (int tries = 1; atomic_exchange(&taken, true); tries++)
        if (tries % 100 == 0)
            sched_yield();
}

static void store_plainly(void)
{
    atomic_store_explicit(&taken, false, memory_order_release);
}

static void own_spin_lock(void)
{
    contend(exchange, store_plainly);
}

static sem_t the_semaphore;

static void take_semaphore(void)
{
    CHECK(sem_wait(&the_semaphore) == 0);
}

static void post_semaphore(void)
{
    CHECK(sem_post(&the_semaphore) == 0);
}

static void semaphore(void)
{
    CHECK(sem_init(&the_semaphore, 0, 1) == 0);
    contend(take_semaphore, post_semaphore);
}

static void pipes_between_processes(void)
{
    volatile uint32_t *array = (uint32_t *)map_fixed(3 * PAGE, READ_WRITE, MAP_SHARED);
    int turn[2][2];
    char token = 0;
    CHECK(pipe(turn[0]) == 0 && pipe(turn[1]) == 0 && write(turn[0][1], &token, 1) == 1);
    pid_t child = fork();
    int me = child == 0;
    for (int i = me; i < STORES; i += 2) {
        CHECK(read(turn[me][0], &token, 1) == 1);
        array[i] = 1;
        CHECK(write(turn[!me][1], &token, 1) == 1);
    }
    if (child == 0)
        _exit(0);
    expect_exit(child, 0);
}

static void *fill_a_hundred(void *unused)
{
    for (int i = 0; i < 100; i++)
        ((volatile uint32_t *)FIXED)[filled++] = 1;
    return unused;
}

static void creation_and_joining(void)
{
    map_fixed(3 * PAGE, READ_WRITE, MAP_PRIVATE);
    while (filled < STORES) {
        fill_a_hundred(NULL);
        join(start_thread(fill_a_hundred, NULL));
    }
}

CASES(CASE(mutex), CASE(library_spin_lock), CASE(own_spin_lock), CASE(semaphore),
      CASE(pipes_between_processes), CASE(creation_and_joining))

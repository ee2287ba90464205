/* Threads, and the locks of POSIX and C11. */
#include <errno.h>
#include <semaphore.h>
#include <threads.h>
#include <time.h>

#include "cases.h"

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER}, *mutex = mutexes;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphores[2];
static volatile int cells[4];
static int ready;

static const struct timespec *in_ms(long ms)
{
    static __thread struct timespec when;
    clock_gettime(CLOCK_REALTIME, &when);
    long ns = when.tv_nsec + ms * 1000000;
    when = (struct timespec){when.tv_sec + ns / 1000000000, ns % 1000000000};
    return &when;
}

static void add_under(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    shared++; /* two_mutexes, one_side_locked */
    pthread_mutex_unlock(lock);
}

THREAD(count)
{
    TIMES (1000) shared++; /* counter */
}
RACY(counter) { run_many(3, count); }

THREAD(read_shared) { sink = shared; /* write_after_create */ }
RACY(write_after_create)
{
    pthread_t thread = start(read_shared, 0);
    shared = 1; /* write_after_create */
    pthread_join(thread, NULL);
}
CLEAN(only_readers)
{
    shared = 1;
    run_many(4, read_shared);
    shared = 2;
}

THREAD(write_shared) { shared = 1; /* read_before_join, wrong_join */ }
RACY(read_before_join)
{
    pthread_t thread = start(write_shared, 0);
    nap();
    sink = shared; /* read_before_join */
    pthread_join(thread, NULL);
}
THREAD(idle) { nap(); }
RACY(wrong_join)
{
    pthread_t writer = start(write_shared, 0);
    pthread_join(start(idle, 1), NULL);
    sink = shared; /* wrong_join */
    pthread_join(writer, NULL);
}
CLEAN(create_and_join)
{
    TIMES (20) {
        shared++;
        run_many(1, write_shared);
    }
}
CLEAN(try_and_timed_join)
{
    for (pthread_t thread = start(write_shared, 0); pthread_tryjoin_np(thread, NULL) != 0;) nap();
    pthread_timedjoin_np(start(write_shared, 0), NULL, in_ms(100000));
    shared++;
}
THREAD(make_grandchild) { run_many(1, write_shared); }
CLEAN(grandchild)
{
    shared++;
    run_many(1, make_grandchild);
    shared++;
}

THREAD(add_locked)
{
    TIMES (500) add_under(mutex);
}
CLEAN(mutex) { run_many(4, add_locked); }
THREAD(add_under_own) { add_under(&mutexes[id]); }
RACY(two_mutexes) { run_many(2, add_under_own); }
THREAD(read_unlocked) { sink = shared; /* one_side_locked */ }
RACY(one_side_locked) { run_pair(add_locked, read_unlocked); }
THREAD(add_after_unlock)
{
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    shared++; /* after_unlock */
}
RACY(after_unlock) { run_many(2, add_after_unlock); }

THREAD(add_trying)
{
    TIMES (200) {
        if ((id ? pthread_mutex_trylock(mutex) : pthread_mutex_timedlock(mutex, in_ms(100))) != 0)
            continue;
        shared++;
        pthread_mutex_unlock(mutex);
    }
}
CLEAN(try_and_timed_lock) { run_many(3, add_trying); }
THREAD(fail_to_lock)
{
    nap();
    if (pthread_mutex_trylock(mutex) == EBUSY && pthread_mutex_timedlock(mutex, in_ms(1)) == ETIMEDOUT)
        sink = shared; /* failed_trylock */
}
RACY(failed_trylock)
{
    pthread_mutex_lock(mutex);
    pthread_t thread = start(fail_to_lock, 0);
    shared = 1; /* failed_trylock */
    pthread_join(thread, NULL);
}
THREAD(add_recursively)
{
    TIMES (100) {
        pthread_mutex_lock(mutex);
        add_under(mutex);
        shared++;
        pthread_mutex_unlock(mutex);
    }
}
CLEAN(recursive_mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(mutex, &attributes);
    run_many(3, add_recursively);
}

THREAD(read_or_write)
{
    TIMES (200) {
        if (id == 0   ? pthread_rwlock_wrlock(&rwlock)
            : id == 1 ? pthread_rwlock_trywrlock(&rwlock)
            : id == 2 ? pthread_rwlock_rdlock(&rwlock)
                      : pthread_rwlock_timedrdlock(&rwlock, in_ms(100)))
            continue;
        sink = id < 2 ? shared++ : shared;
        pthread_rwlock_unlock(&rwlock);
    }
}
CLEAN(rwlock) { run_many(4, read_or_write); }
THREAD(write_as_reader)
{
    usleep(id * 5000);
    pthread_rwlock_rdlock(&rwlock);
    shared++; /* write_under_read_lock */
    pthread_rwlock_unlock(&rwlock);
}
RACY(write_under_read_lock) { run_many(2, write_as_reader); }

THREAD(add_spinning)
{
    TIMES (200) {
        if ((id ? pthread_spin_lock(&spin) : pthread_spin_trylock(&spin)) != 0)
            continue;
        shared++;
        pthread_spin_unlock(&spin);
    }
}
CLEAN(spin_lock)
{
    pthread_spin_init(&spin, 0);
    run_many(3, add_spinning);
}

static void announce(void)
{
    pthread_mutex_lock(mutex);
    ready = 1;
    pthread_cond_broadcast(&condition);
    pthread_mutex_unlock(mutex);
}
THREAD(wait_and_read)
{
    pthread_mutex_lock(mutex);
    while (!ready)
        sink = id % 2 ? pthread_cond_wait(&condition, mutex)
                      : pthread_cond_timedwait(&condition, mutex, in_ms(1));
    pthread_mutex_unlock(mutex);
    sink = shared; /* write_after_signal */
}
THREAD(write_and_signal)
{
    nap();
    shared = 1;
    announce();
}
CLEAN(condition) { run_pair(write_and_signal, wait_and_read); }
CLEAN(timed_condition) { run_pair(wait_and_read, write_and_signal); }
THREAD(signal_and_write)
{
    nap();
    announce();
    shared = 1; /* write_after_signal */
}
RACY(write_after_signal) { run_pair(signal_and_write, wait_and_read); }
static void add_and_unlock(void *lock)
{
    shared++;
    pthread_mutex_unlock(lock);
}
THREAD(wait_for_ever)
{
    pthread_mutex_lock(mutex);
    pthread_cleanup_push(add_and_unlock, mutex);
    while (!ready) pthread_cond_wait(&condition, mutex);
    pthread_cleanup_pop(1);
}
CLEAN(cancelled_wait)
{
    pthread_t thread = start(wait_for_ever, 0);
    nap();
    add_under(mutex);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

THREAD(rotate)
{
    TIMES (50) {
        cells[(id + turn) % 4]++;
        pthread_barrier_wait(&barrier);
    }
}
CLEAN(barrier)
{
    pthread_barrier_init(&barrier, NULL, 4);
    run_many(4, rotate);
}
THREAD(add_between_barriers)
{
    pthread_barrier_wait(&barrier);
    shared++; /* between_barriers */
    pthread_barrier_wait(&barrier);
}
RACY(between_barriers)
{
    pthread_barrier_init(&barrier, NULL, 2);
    run_many(2, add_between_barriers);
}

THREAD(take_turns)
{
    TIMES (100) {
        while ((turn % 3 == 0   ? sem_wait(&semaphores[id])
                : turn % 3 == 1 ? sem_timedwait(&semaphores[id], in_ms(100))
                                : sem_trywait(&semaphores[id])) != 0)
            usleep(50);
        shared++;
        sem_post(&semaphores[!id]);
    }
}
CLEAN(semaphores)
{
    TIMES (2) sem_init(&semaphores[turn], 0, turn);
    run_many(2, take_turns);
}
THREAD(post_early)
{
    sink = id ? sem_wait(semaphores) : sem_post(semaphores);
    shared++; /* write_after_post */
}
RACY(write_after_post)
{
    sem_init(semaphores, 0, 0);
    run_many(2, post_early);
}

static void initialise(void)
{
    nap();
    shared = 1;
}
THREAD(read_after_once)
{
    usleep(id * 3000);
    pthread_once(&once, initialise);
    sink = shared;
}
CLEAN(once) { run_many(4, read_after_once); }
THREAD(add_around_once)
{
    if (id == 1)
        other = 1; /* around_once */
    usleep(id * 3000);
    pthread_once(&once, initialise);
    if (id == 2)
        sink = other; /* around_once */
}
RACY(around_once)
{
    pthread_once(&once, initialise);
    run_many(3, add_around_once);
}

static mtx_t c11_mutex;
static once_flag c11_once = ONCE_FLAG_INIT;
static int add_c11(void *unused)
{
    call_once(&c11_once, initialise);
    TIMES (100) {
        mtx_lock(&c11_mutex);
        other += shared;
        mtx_unlock(&c11_mutex);
    }
    return unused != NULL;
}
CLEAN(c11)
{
    thrd_t threads[3];
    mtx_init(&c11_mutex, mtx_plain);
    TIMES (3) thrd_create(&threads[turn], add_c11, NULL);
    TIMES (3) thrd_join(threads[turn], NULL);
    other++;
}

static int ends[2];
THREAD(write_and_send)
{
    shared = 1;
    sink = write(ends[1], "", 1);
}
THREAD(receive_and_read)
{
    char byte;
    sink = read(ends[0], &byte, 1);
    sink = shared;
}
CLEAN(pipe)
{
    sink = pipe(ends);
    run_pair(write_and_send, receive_and_read);
}

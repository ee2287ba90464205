/* Cases for traces that lack part of the run. They are not of the labelled set. */
#include <stdatomic.h>
#include <stdbool.h>

#include "cases.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_int word;

__attribute__((noinline)) static void add(void) { shared++; }

THREAD(add_spinning)
{
    TIMES (100) {
        while (atomic_exchange(&word, 1)) usleep(1);
        add();
        atomic_store(&word, 0);
    }
}
CLEAN(spin_lock_outside) { run_many(2, add_spinning); }
THREAD(add_locked)
{
    TIMES (100) {
        pthread_mutex_lock(&mutex);
        add();
        pthread_mutex_unlock(&mutex);
    }
}
CLEAN(mutex_outside)
{
    add();
    run_many(2, add_locked);
    add();
}
THREAD(add_freely) { add(); }
RACY(no_lock) { run_many(2, add_freely); }

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* `other` says whose turn it is. */
THREAD(hand_over)
{
    for (bool is_first = id == 1;; is_first = false) {
        pthread_mutex_lock(&mutex);
        while (other != id) pthread_cond_wait(&changed, &mutex);
        pthread_mutex_unlock(&mutex);
        if (is_first)
            say_ready();
        add();
        pthread_mutex_lock(&mutex);
        other = !id;
        pthread_mutex_unlock(&mutex);
        pthread_cond_signal(&changed);
    }
}
CLEAN(endless_handover) { run_many(2, hand_over); }
THREAD(add_for_ever)
{
    if (id == 1)
        say_ready();
    for (;; usleep(100)) add();
}
RACY(endless_race) { run_many(2, add_for_ever); }

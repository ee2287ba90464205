/* Two threads take turns, so that each line's transfers can be counted by hand. */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "touch.h"

enum { ROUNDS = 50 };

#define LINE volatile __attribute__((aligned(64)))

static LINE long neighbours[8], total[8], padded[16], constant[8], mailbox[8], beside[8], straddled[16];
static volatile long *block;
static void *volatile recycled;
static sem_t ready, turn[2];
static pthread_barrier_t done;

static APART void count(long who)
{
    neighbours[who]++; /* The neighbours' line. */
}

static APART void recycle(long who)
{
    static volatile long *first;
    volatile long *own = recycled = malloc(2000);
    if (!first)
        first = own;
    assert(own == first);
    own[100 + who] = who;
    free(recycled);
}

static void take_turn(long who)
{
    count(who);
    total[0]++;
    padded[8 * who] += constant[who];
    block[who]++;
    if (who == 0) {
        mailbox[0] = beside[0] = 1;
        __asm__ volatile("movq $1, %0" : "=m"(*((char *)straddled + 60)) : : "memory");
    } else {
        (void)mailbox[1], (void)mailbox[0], (void)beside[1], (void)straddled[8];
    }
    recycle(who);
}

static void *worker(void *argument)
{
    long who = (long)argument;
    recycled = malloc(1); /* This sets up the thread's cache of blocks. */
    sem_post(&ready);
    for (int round = 0; round < ROUNDS; round++) {
        sem_wait(&turn[who]);
        take_turn(who);
        sem_post(&turn[!who]);
    }
    pthread_barrier_wait(&done);
    return NULL;
}

static void make_block(void)
{
    block = aligned_alloc(64, 64); /* The block's line. */
}

int main(void)
{
    make_block();
    constant[0] = padded[0] = block[0] = 1;
    mallopt(M_ARENA_MAX, 1); /* Both threads must get the same block. */
    pthread_t threads[2];
    sem_init(&ready, 0, 0);
    pthread_barrier_init(&done, NULL, 2);
    for (long who = 0; who < 2; who++)
        sem_init(&turn[who], 0, 0);
    for (long who = 0; who < 2; who++)
        pthread_create(&threads[who], NULL, worker, (void *)who);
    for (int who = 0; who < 2; who++)
        sem_wait(&ready);
    sem_post(&turn[0]);
    for (int who = 0; who < 2; who++)
        pthread_join(threads[who], NULL);
    return padded[0] + padded[8] + total[0] != 1 + 3 * ROUNDS;
}

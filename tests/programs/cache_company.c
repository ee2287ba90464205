/* Two threads take turns at writing one line; then a forked child and its parent read the same addresses of a
 * heap block. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = 64, TURNS = 100, BLOCK_LINES = 256 };

static volatile _Alignas(LINE) char baton[LINE];
static sem_t turn[2];

static void *take_turns(void *own)
{
    size_t self = (size_t)((sem_t *)own - turn);
    for (int i = 0; i < TURNS; i++) {
        sem_wait(&turn[self]);
        baton[self] = 1;
        sem_post(&turn[!self]);
    }
    return NULL;
}

static __attribute__((noinline)) char *make_block(void)
{
    char *block = aligned_alloc(LINE, BLOCK_LINES * LINE);
    if (!block)
        abort();
    return block;
}

static __attribute__((noinline)) void read_block(const volatile char *block)
{
    for (size_t i = 1; i < BLOCK_LINES - 1; i++)
        (void)block[i * LINE];
}

int main(void)
{
    pthread_t other;
    sem_init(&turn[0], 0, 1);
    sem_init(&turn[1], 0, 0);
    pthread_create(&other, NULL, take_turns, &turn[1]);
    take_turns(&turn[0]);
    pthread_join(other, NULL);

    char *block = make_block();
    pid_t child = fork();
    read_block(block);
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    free(block);
    return 0;
}

/* seasons ROUNDS [threads|fork|crash]: makes its objects first, and then runs three loops in turn, over and
 * over. So a cut anywhere needs what came before it, and the run has three phases. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../include/furrow/markers.h"

#define APART __attribute__((noipa))

enum { CELLS = 64, PASSES = 60 };

static volatile long *grid, *marked, *captured, *mapped;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long rounds;
static volatile long handled;

APART static void *take(size_t size_bytes)
{
    return memset(malloc(size_bytes), 1, size_bytes);
}

APART static void make_grid(void)
{
    grid = take(CELLS * sizeof *grid);
    mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

APART static void adopt(volatile long *cells, size_t size_bytes)
{
    cells[size_bytes / sizeof *cells - 1] = 0;
}

/* A mark and a block that are over before the loops start. The loops use their memory again. */
APART static void make_brief(void)
{
    void *brief = take(200);
    FURROW_WATCH("brief", brief, 200);
    free(brief);
}

APART static void handle(int number)
{
    for (int i = 0; i < 20; i++)
        handled += number;
}

APART static void sow(void)
{
    for (long i = 0; i < (long)CELLS * PASSES; i++)
        grid[i % CELLS] += i;
}

APART static void grow(void)
{
    for (long i = 0; i < CELLS * PASSES / 8; i++) {
        volatile long *young = take(200);
        young[3] = marked[i % CELLS] + mapped[i % CELLS];
        free((void *)young);
    }
}

APART static void reap(void)
{
    for (unsigned long i = 0, state = 1; i < CELLS * PASSES / 2; i++) {
        state = state * 6364136223846793005UL + (unsigned long)handled + i;
        captured[state >> 58] = grid[i % CELLS];
    }
    (void)raise(SIGUSR1);
}

APART static void *farm(void *unused)
{
    for (long round = 0; round < rounds; round++) {
        pthread_mutex_lock(&lock);
        sow();
        grow();
        reap();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "";
    rounds = strtol(argv[1], NULL, 10);
    (void)signal(SIGUSR1, handle);
    make_grid();
    marked = take(CELLS * sizeof *marked);
    FURROW_WATCH("marked", marked, CELLS * sizeof *marked);
    captured = take(CELLS * sizeof *captured);
    adopt(captured, CELLS * sizeof *captured);
    make_brief();
    if (strcmp(mode, "fork") == 0 && fork() != 0)
        return wait(NULL) < 0;
    pthread_t helper;
    int helped = strcmp(mode, "threads") == 0 && pthread_create(&helper, NULL, farm, NULL) == 0;
    farm(NULL);
    if (strcmp(mode, "crash") == 0)
        abort();
    return helped && pthread_join(helper, NULL) != 0;
}

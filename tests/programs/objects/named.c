/* Marked and captured ranges, and how they end; and the sorts of stack. */
#include <furrow/markers.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "touch.h"

enum { STACK_BYTES = 1 << 16 };

static char pool[256];
static __thread short own;
static void *volatile block;

static APART void sum(const int *first, long count, const int *end)
{
    (void)first, (void)count, (void)end;
}

static void marks(void)
{
    touch("early", pool, 0);
    FURROW_WATCH("left", pool, 64);
    FURROW_WATCH("left", pool + 128, 64);
    touch("left", pool, 0);
    touch("left-too", pool, 128);
    FURROW_WATCH("right", pool + 32, 32);
    touch("still-left", pool, 30);
    touch("renamed", pool, 32);
    FURROW_WATCH("left", pool + 128, 8);
    touch("shrunk", pool, 140);
    FURROW_WATCH("empty", pool + 200, 0);

    char *heap = block = malloc(100);
    FURROW_WATCH("part", heap + 40, 20);
    touch("part", heap, 40);
    touch("not-part", heap, 60);
    free(block);
    touch("part-reused", block = malloc(100), 40);

    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FURROW_WATCH("pages", pages, 8192);
    munmap(pages, 4096);
    block = mmap(pages, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    touch("remapped", pages, 0);
    touch("pages", pages, 4096);
}

static APART void frame(const char *label, int is_marked)
{
    int local[4] = {0};
    if (is_marked) {
        FURROW_WATCH("local", local, sizeof local);
        sum(local, 4, local + 4);
    }
    touch(label, local, 0);
    touch(label, local, 2);
}

static void arguments(void)
{
    int *numbers = block = calloc(100, sizeof *numbers);
    touch("uncalled", numbers, 0);
    sum(numbers, 10, numbers + 20);
    touch("at0", numbers, 0);
    touch("at38", numbers, 38);
    touch("at40", numbers, 40);
    touch("at80", numbers, 80);
    free(block);
    touch("numbers-reused", block = malloc(100 * sizeof *numbers), 0);
}

static void *worker(void *label)
{
    char local[2];
    touch(label, local, 0);
    touch("thread-local", &own, 0);
    return NULL;
}

static void handler(int number)
{
    char local[2] = {(char)number};
    touch("signal-stack", local, 0);
}

static void stacks(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, "thread-stack");
    pthread_join(thread, NULL);

    char *memory = aligned_alloc(4096, 2 * STACK_BYTES);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory, STACK_BYTES);
    pthread_create(&thread, &attributes, worker, "given-stack");
    pthread_join(thread, NULL);
    touch("given-back", memory, STACK_BYTES / 2);

    sigaltstack(&(stack_t){.ss_sp = memory + STACK_BYTES, .ss_size = STACK_BYTES}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    touch("signal-stack-disabled", memory, STACK_BYTES + STACK_BYTES / 2);
}

int main(void)
{
    marks();
    frame("local", 1);
    frame("later-local", 0);
    arguments();
    stacks();
    return 0;
}

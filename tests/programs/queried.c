/* Writes a known number of words to each kind of object. The two first blocks have the same address. */
#include <furrow/markers.h>
#include <pthread.h>
#include <stdlib.h>

static int table[100];

__attribute__((noipa)) static void fill(int *words, long count)
{
    for (int i = 0; i < count; i++)
        ((volatile int *)words)[i] = i;
}

__attribute__((noipa)) static int *first(void)
{
    return malloc(10 * sizeof(int));
}

__attribute__((noipa)) static int *second(void)
{
    return malloc(9 * sizeof(int));
}

static void *fill_half(void *unused)
{
    fill(table, 50);
    return unused;
}

int main(void)
{
    int local[4], *block = first();
    fill(table, 100);
    fill(block, 10);
    free(block);
    block = second();
    fill(block, 9);
    free(block);
    block = malloc(1000);
    FURROW_WATCH("named", block + 1, 3 * sizeof(int));
    fill(block + 1, 3);
    free(block);
    fill(local, 4);
    FURROW_EVENT("answer", -42);
    pthread_t thread;
    return pthread_create(&thread, NULL, fill_half, NULL) || pthread_join(thread, NULL);
}

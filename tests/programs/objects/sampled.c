/* Values whose distributions are known. With an argument, that many distinct ones among a few common ones. */
#include <furrow/markers.h>
#include <pthread.h>
#include <stdlib.h>

#include "touch.h"

static long table[4];

static APART long scale(int value, long *pointer)
{
    FURROW_EVENT("inner", value);
    return 10L * value + *pointer;
}

static void *worker(void *value)
{
    for (int i = 0; i < 100; i++)
        FURROW_VALUE("threaded", value);
    return NULL;
}

static void flood(long count)
{
    for (long i = 0; i < count; i++) {
        FURROW_EVENT("flood", 1000 + 3 * i);
        if (i % 100 == 0)
            FURROW_EVENT("flood", 7);
        if (i % 1000 == 0 && i >= count - count / 20)
            FURROW_EVENT("flood", 8);
        if (i % 1000 == 0)
            FURROW_EVENT("beside", i);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        flood(atol(argv[1]));
        return 0;
    }
    for (int i = 0; i < 1000; i++) {
        FURROW_VALUE("digit", i % 10 < 7 ? 5 : i % 10);
        FURROW_EVENT("signed", i - 500);
        FURROW_EVENT("power", 1L << i % 40);
    }
    FURROW_EVENT("twice", 1);
    FURROW_EVENT("twice", 2);
    FURROW_EVENT("extreme", INT64_MIN);
    FURROW_EVENT("extreme", INT64_MAX);
    FURROW_EVENT("escape\033[2J", 0);
    for (int i = 0; i < 30; i++)
        scale(i % 3 ? -1 : 4, &table[1]);
    pthread_t threads[2];
    for (long i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, worker, (void *)i);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

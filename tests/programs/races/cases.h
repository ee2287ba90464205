/* cases.h: the labelled set. `PROGRAM NAME` runs a case, and `PROGRAM` lists them with their labels.
 *
 * A case is its threads and then RACY(name) or CLEAN(name). In a racy one, each line that takes part in the
 * race has a comment that has the case's name. Labels hold under every schedule; naps only make one
 * likely. */
#ifndef CASES_H
#define CASES_H

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct labelled {
    const char *name, *label;
    void (*run)(void);
} cases[64];
static int case_count;

#define CASE(title, verdict)                                                                                 \
    static void case_##title(void);                                                                          \
    __attribute__((constructor)) static void register_##title(void)                                          \
    {                                                                                                        \
        struct labelled one = {#title, verdict, case_##title};                                               \
        cases[case_count++] = one;                                                                           \
    }                                                                                                        \
    static void case_##title(void)
#define RACY(title) CASE(title, "racy")
#define CLEAN(title) CASE(title, "clean")

/* `id` counts a case's threads from 0. */
#define THREAD(name)                                                                                         \
    static void name##_body(long id);                                                                        \
    static void *name(void *id)                                                                              \
    {                                                                                                        \
        name##_body((long)id);                                                                               \
        return NULL;                                                                                         \
    }                                                                                                        \
    static void name##_body(__attribute__((unused)) long id)

#define TIMES(count) for (int turn = 0; turn < (count); turn++)

static volatile int shared, other;
static __thread volatile long sink;

static inline void nap(void) { usleep(5000); }

static inline pthread_t start(void *(*routine)(void *), long id)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, routine, (void *)id) != 0)
        abort();
    return thread;
}

static inline void run_many(int count, void *(*routine)(void *))
{
    pthread_t threads[8];
    TIMES (count) threads[turn] = start(routine, turn);
    TIMES (count) pthread_join(threads[turn], NULL);
}

static inline void run_pair(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t threads[] = {start(first, 0), start(second, 1)};
    TIMES (2) pthread_join(threads[turn], NULL);
}

int main(int argc, char **argv)
{
    sink = shared + other;
    for (const struct labelled *one = cases; one < cases + case_count; one++) {
        if (argc == 1) {
            printf("%s %s\n", one->name, one->label);
        } else if (strcmp(argv[1], one->name) == 0) {
            one->run();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}

#endif

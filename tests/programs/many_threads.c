/* Thread number n stores once to the word n at FIXED. arguments[2] says how many there are. */
#include "check.h"

static pthread_barrier_t all_alive;

static void *store(void *word)
{
    *(volatile uint32_t *)word = 1;
    return NULL;
}

static void *meet_and_store(void *word)
{
    pthread_barrier_wait(&all_alive);
    return store(word);
}

static size_t prepare(void)
{
    size_t count = strtoul(arguments[2], NULL, 10);
    map_fixed(4 * count, READ_WRITE, MAP_PRIVATE);
    return count;
}

static void alive_at_once(void)
{
    size_t count = prepare();
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 16 * PAGE) == 0);
    CHECK(pthread_setattr_default_np(&small) == 0 && pthread_barrier_init(&all_alive, NULL, count) == 0);
    for (size_t i = 0; i < count; i++)
        threads[i] = start_thread(meet_and_store, FIXED + 4 * i);
    for (size_t i = 0; i < count; i++)
        join(threads[i]);
    free(threads);
}

static long resident_pages(void)
{
    char text[128] = "";
    CHECK(read(open("/proc/self/statm", O_RDONLY), text, sizeof text - 1) > 0);
    return strtol(strchr(text, ' '), NULL, 10);
}

/* Threads that have ended must not keep even a page each. It takes thousands to tell that from the first
 * thread's log, which grows by a megabyte at a time. */
static void one_after_another(void)
{
    size_t count = prepare();
    long halfway = 0;
    for (size_t i = 0; i < count; i++) {
        join(start_thread(store, FIXED + 4 * i));
        if (i == count / 2)
            halfway = resident_pages();
    }
    CHECK(count < 5000 || resident_pages() - halfway < (long)count / 2);
}

CASES(CASE(alive_at_once), CASE(one_after_another))

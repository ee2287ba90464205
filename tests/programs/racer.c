/* racer: gives every verb something to say: two threads race on a counter, and one function never runs. */
#include <pthread.h>
#include <stdlib.h>

static volatile int counter;

int never_run(void);
int never_run(void)
{
    return counter;
}

static void *count(void *unused)
{
    for (int i = 0; i < 100; i++)
        counter++;
    return unused;
}

int main(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, count, NULL) != 0)
        return EXIT_FAILURE;
    count(NULL);
    return pthread_join(thread, NULL);
}

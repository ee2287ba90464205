/* Does what each line of its input says, and answers with a line, so that a test can act between two steps.
 *
 *     store    stores to the next word at FIXED, from the main thread; answers with the word's number
 *     work     makes many accesses that are hard to compress; answers with a checksum
 *     spin     starts a thread that computes and checks itself until the end
 *     thread   runs a short thread
 *     child    runs a child that execs
 *     signal   raises a signal and checks that its handler ran
 *     catch    from now on SIGINT, SIGTERM and SIGTSTP print "caught"
 *
 * It first prints its pid. Meanwhile other threads sleep in read, nanosleep and a condition wait. None of
 * those may fail. At the end of the input it wakes them, prints "ok" and exits with status 5. */
#include "check.h"

#include <sys/prctl.h>

static int wake_up[2];
static atomic_bool ending;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static volatile sig_atomic_t handled;
static pthread_t threads[8];
static size_t thread_count;

static void *block_in_read(void *unused)
{
    char byte;
    CHECK(read(wake_up[0], &byte, 1) == 1 && ending);
    return unused;
}

static void *block_in_sleep(void *unused)
{
    while (!ending)
        CHECK(usleep(50000) == 0);
    return unused;
}

static void *block_on_condition(void *unused)
{
    pthread_mutex_lock(&mutex);
    while (!ending)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *compute(void *unused)
{
    while (!ending) {
        volatile double sum = 0;
        for (int i = 1; i <= 100000; i++)
            sum += i;
        CHECK(sum == 5000050000.0);
    }
    return unused;
}

/* These threads take no signal, so that nothing but a tracer could interrupt them. */
static void start_background(void *(*function)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    CHECK(thread_count < COUNT(threads) && pthread_sigmask(SIG_BLOCK, &all, &before) == 0);
    threads[thread_count++] = start_thread(function, NULL);
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

static long store(void)
{
    static long next;
    ((volatile uint32_t *)FIXED)[next] = 1;
    return next++;
}

static long work(void)
{
    static uint8_t table[1 << 20];
    static volatile uint64_t state = 1; /* In a register, a reader could replay it. */
    long sum = 0;
    for (int i = 0; i < 2000000; i++) {
        state = state * 6364136223846793005U + 1;
        sum += table[state >> 44]++;
    }
    return sum;
}

static long spin(void)
{
    start_background(compute);
    return 0;
}

static void *echo(void *value)
{
    return value;
}

static long run_thread(void)
{
    return (long)join(start_thread(echo, NULL));
}

static long run_child(void)
{
    pid_t child = fork();
    if (child == 0)
        CHECK(execl("/bin/true", "true", NULL) == 0);
    expect_exit(child, 0);
    return 0;
}

HANDLER(count)
{
    handled++;
}

static long raise_signal(void)
{
    handled = 0;
    CHECK(raise(SIGUSR1) == 0 && handled == 1);
    return 0;
}

HANDLER(say_caught)
{
    CHECK(write(STDOUT_FILENO, "caught\n", 7) == 7);
}

static long catch_signals(void)
{
    handle(SIGINT, say_caught, SA_RESTART);
    handle(SIGTERM, say_caught, SA_RESTART);
    handle(SIGTSTP, say_caught, SA_RESTART);
    return 0;
}

static const struct {
    const char *line;
    long (*run)(void);
} commands[] = {{"store\n", store},        {"work\n", work},       {"spin\n", spin},
                {"thread\n", run_thread},  {"child\n", run_child}, {"signal\n", raise_signal},
                {"catch\n", catch_signals}};

int main(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* Fails, and is not needed, without Yama. */
    map_fixed(PAGE, READ_WRITE, MAP_PRIVATE);
    handle(SIGUSR1, count, 0);
    CHECK(pipe(wake_up) == 0);
    start_background(block_in_read);
    start_background(block_in_sleep);
    start_background(block_on_condition);
    dprintf(STDOUT_FILENO, "%d\n", getpid());

    for (char line[32]; fgets(line, sizeof line, stdin);)
        for (size_t i = 0; i < COUNT(commands); i++)
            if (strcmp(line, commands[i].line) == 0)
                dprintf(STDOUT_FILENO, "%ld\n", commands[i].run());
    CHECK(!ferror(stdin));

    pthread_mutex_lock(&mutex);
    ending = true;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    CHECK(write(wake_up[1], "x", 1) == 1);
    while (thread_count > 0)
        join(threads[--thread_count]);
    say("ok");
    return 5;
}

/* hot_paths.c: control flow for the path profiler. The argument chooses a part. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096 };

static volatile unsigned long total;
static volatile sig_atomic_t handled;
static char *page;
static sigjmp_buf escape;

__attribute__((noinline)) static void on_third(unsigned i)
{
    total += i;
}

__attribute__((noinline)) static void inner_loop(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++)
        total ^= i; /* The hottest line. */
}

/* Long enough for the translator to make hot blocks, and to end one in the middle of the nops. */
__attribute__((noinline)) static void *outer_loop(void *rounds)
{
    for (unsigned i = 0; i < (size_t)rounds; i++) {
        if (i % 3 == 0)
            on_third(i);
        inner_loop(3 + i % 4);
        if (i % 512 == 0)
            __asm__ volatile(".rept 600\n nop\n .endr");
    }
    return NULL;
}

static void count_signal(int number)
{
    for (int i = 0; i < 3; i++)
        total += number;
    handled++;
}

static void open_page(int number)
{
    raise(SIGUSR1);
    mprotect(page, PAGE_BYTES, PROT_WRITE); // NOLINT(bugprone-signal-handler): a bare system call
    total += number;
}

static void leave(int number)
{
    siglongjmp(escape, number);
}

__attribute__((noinline)) static void faulting_loop(void)
{
    for (int i = 0; i < 20; i++) {
        mprotect(page, PAGE_BYTES, i % 2 ? PROT_NONE : PROT_WRITE);
        total++;
        *(volatile char *)page = 1;
        total++;
    }
}

static void signals(void)
{
    page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, count_signal);
    signal(SIGSEGV, open_page);
    faulting_loop();

    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    outer_loop((void *)600);
    while (handled < 15)
        pause();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);

    signal(SIGUSR2, leave);
    if (!sigsetjmp(escape, 1))
        raise(SIGUSR2);
}

static void family(void)
{
    pthread_t thread;
    if (fork() == 0)
        _exit(outer_loop((void *)50) != NULL);
    pthread_create(&thread, NULL, outer_loop, (void *)300);
    outer_loop((void *)200);
    pthread_join(thread, NULL);
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 3;
    if (strcmp(argv[1], "signals") == 0)
        signals();
    else if (strcmp(argv[1], "family") == 0)
        family();
    else
        outer_loop((void *)strtoul(argv[1], NULL, 10)); // NOLINT(performance-no-int-to-ptr)
    puts("done");
    return 0;
}

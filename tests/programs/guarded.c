/* guarded.c: a program for baselines to watch. Each letter of its argument is a command. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION __attribute__((noipa)) static

static volatile int total;

FUNCTION void greet(void)
{
    total += 1;
}

FUNCTION void audit(void)
{
    total += 2;
}

FUNCTION void never_learned(void)
{
    total += 3; /* The line that is never learned. */
}

static void (*volatile action)(void) = greet;

FUNCTION void first_half(int which)
{
    if (which)
        total += 5;
}

FUNCTION void second_half(int which)
{
    if (which)
        total += 7;
}

FUNCTION void both_halves(int first, int second)
{
    for (int i = 0; i < 4; i++) {
        first_half(first);
        second_half(second);
    }
}

/* The C library takes other branches for a string near the end of a page, as ASLR may arrange. */
FUNCTION void measure(int offset)
{
    static _Alignas(4096) char pages[8192];
    char *volatile text = memcpy(pages + offset, "a short string", 15);
    total += (int)strlen(text);
}

FUNCTION void run_generated(void)
{
    unsigned char *code = mmap(NULL, 1, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *code = 0xc3; /* ret */
    ((void (*)(void))code)();
}

FUNCTION void on_signal(int number)
{
    total += number;
}

/* Every command takes the same way through here, so that only what it calls differs. */
FUNCTION void obey(char letter)
{
    static void (*const targets[128])(void) = {
        ['A'] = audit, ['N'] = never_learned, ['L'] = (void (*)(void))getppid, ['G'] = run_generated};
    void (*choices[])(void) = {greet, targets[letter & 127]};
    action = choices[choices[1] != NULL];
    action();
    audit();
    both_halves(letter == '1' || letter == '3', (letter | 1) == '3');
    measure(4090 * (letter == 'e'));
    kill(getpid(), SIGUSR1 * (letter == 's'));
    sleep(100 * (letter == 'w'));
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, on_signal);
    for (const char *letter = argv[argc - 1]; *letter; letter++)
        obey(*letter);
    puts("finished");
    return 0;
}

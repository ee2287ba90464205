/* guarded.c: a program for baselines to watch. Each letter of its argument is a command. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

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
    static const struct command {
        void (*target)(void);
        int first, second, offset, signal, seconds;
    } commands[128] = {
        ['A'] = {.target = audit},
        ['N'] = {.target = never_learned},
        ['L'] = {.target = (void (*)(void))getppid},
        ['G'] = {.target = run_generated},
        ['1'] = {.first = 1},
        ['2'] = {.second = 1},
        ['3'] = {.first = 1, .second = 1},
        ['e'] = {.offset = 4090},
        ['s'] = {.signal = SIGUSR1},
        ['w'] = {.seconds = 100},
    };
    const struct command *command = &commands[letter & 127];
    void (*choices[])(void) = {greet, command->target};
    action = choices[command->target != NULL];
    action();
    audit();
    both_halves(command->first, command->second);
    measure(command->offset);
    kill(getpid(), command->signal);
    sleep(command->seconds);
}

int main(int argc, char **argv)
{
    signal(SIGUSR1, on_signal);
    for (const char *letter = argv[argc - 1]; *letter; letter++)
        obey(*letter);
    puts("finished");
    return 0;
}

/* pieces.c: functions that compilers inline, split, clone or choose at load time. Each writes to `table` a
 * known number of times, callees included. */
#include <setjmp.h>
#include <string.h>

#define INLINED static inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

volatile int table[1000];
volatile int ten = 10;
char from[64] = "text", to[64];
static jmp_buf escape;

void callee(int i);
void ends_with_a_jump(int i);
void leap(void);
void rarely(void);
void with_tasks(void);
void versions(void);

CALLED void callee(int i)
{
    table[i] = 1;
}

INLINED void inner(int i)
{
    table[i] = 2;
}

INLINED void outer(int i)
{
    inner(i);
    callee(i);
    table[i] = 3;
}

static inline void both(int i)
{
    table[i] = 4;
}

INLINED void forwards(int i)
{
    callee(i);
}

CALLED void ends_with_a_jump(int i)
{
    table[i] = 5;
    forwards(i);
}

CALLED void leap(void)
{
    longjmp(escape, 1);
}

INLINED void leaves(void)
{
    table[0] = 6;
    leap();
}

CALLED __attribute__((cold)) void rarely(void)
{
    table[0] = 7;
}

static CALLED void split(int i, int step)
{
    if (i == 3) {
        rarely();
        table[i] = 8;
    }
    table[i] = step;
}

INLINED void parallel(void)
{
#pragma omp parallel for num_threads(3) schedule(static)
    for (int i = 0; i < 30; i++)
        table[i] = i;
}

CALLED void with_tasks(void)
{
#pragma omp parallel num_threads(2)
    {
#pragma omp task
        table[40] = 9;
    }
}

static void implementation(void)
{
    table[0] = 10;
}

static __attribute__((used)) void (*resolve(void))(void)
{
    return implementation;
}

void indirect(void) __attribute__((ifunc("resolve")));

__attribute__((target_clones("avx2", "default"))) void versions(void)
{
    table[0] = 11;
}

void (*volatile pointers[])(int) = {both};

int main(void)
{
    for (int i = 0; i < ten; i++) {
        outer(i);
        table[i] = 0;
        both(i);
        ends_with_a_jump(i);
        split(i, 12);
    }
    pointers[0](0);
    if (!setjmp(escape))
        leaves();
    table[0] = 0;
    parallel();
    with_tasks();
    void (*volatile chosen)(void) = indirect;
    indirect();
    chosen();
    versions();
    memcpy(to, from, (size_t)ten);
    return 0;
}

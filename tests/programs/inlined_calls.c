/* `put` is inlined twice, and calls out. `spread` has a piece that OpenMP's threads run. `copy` reaches
 * memcpy and memmove, which may be the same code. */
#include <string.h>

volatile long inside[1000], outside;
volatile int rounds = 50;
char from[64], to[64];

void callee(long value);
void host(long value, int depth);
void spread(void);
void copy(size_t size);

__attribute__((noinline)) void callee(long value)
{
    inside[999] = value;
}

static inline __attribute__((always_inline)) void put(long index, double unused, long value)
{
    (void)unused;
    inside[index] = value;
    callee(value);
}

__attribute__((noinline)) void host(long value, int depth)
{
    for (long i = 0; i < rounds; i++) {
        outside = i;
        put(i, 0.5, value);
    }
    if (depth)
        host(value, depth - 1);
    put(100, 0.5, 7);
    outside = 0;
}

__attribute__((noinline)) void spread(void)
{
#pragma omp parallel for num_threads(3)
    for (int i = 0; i < 900; i++)
        inside[i] = i;
}

__attribute__((noinline)) void copy(size_t size)
{
    void *(*volatile pointer)(void *, const void *, size_t) = memcpy;
    memcpy(to, from, size);
    memmove(to, to + 1, size + 1);
    pointer(to, from, size + 2);
}

int main(int argc, char **argv)
{
    (void)argv;
    host(41 + argc, 1);
    spread();
    copy(40 + (size_t)argc);
    outside = 1;
    return 0;
}

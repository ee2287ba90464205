/* Twenty rounds, each of which fills a table and then searches it. */
#include <furrow/markers.h>
#include <stdio.h>

enum { ROUNDS = 20, KEYS = 1 << 14 };

static unsigned keys[KEYS];

static __attribute__((noinline)) void fill(unsigned step)
{
    for (unsigned i = 0; i < KEYS; i++)
        keys[i] = i * step;
}

static __attribute__((noinline)) unsigned search(unsigned limit)
{
    unsigned found = 0;
    for (unsigned i = 0; i < KEYS; i++)
        found += keys[i * 4099 % KEYS] < limit;
    return found;
}

int main(void)
{
    unsigned long total = 0;
    for (unsigned round = 1; round <= ROUNDS; round++) {
        if (round == ROUNDS)
            FURROW_BEGIN();
        fill(round);
        total += search(KEYS);
    }
    FURROW_END();
    printf("%lu\n", total);
    return 0;
}

/* chooser.c: a library with an ifunc, or with -DCALLER a program that calls it. */
void pick(void);

#ifdef CALLER
int main(void)
{
    pick();
    return 0;
}
#else
volatile int table[2], prefers_first;

static void first(void)
{
    table[0] = 1;
}

static void second(void)
{
    table[0] = 2;
    table[1] = 2;
}

static __attribute__((used)) void (*resolve(void))(void)
{
    return prefers_first ? first : second;
}

void pick(void) __attribute__((ifunc("resolve")));
#endif

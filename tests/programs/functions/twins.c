/* twins.c: two functions that a linker may fold into one. */
volatile int table[1];

void left(void);
void right(void);

__attribute__((noinline)) void left(void)
{
    table[0] = 1;
}

__attribute__((noinline)) void right(void)
{
    table[0] = 1;
}

int main(void)
{
    left();
    right();
    return 0;
}

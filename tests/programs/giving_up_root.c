/* A child stores to 20 words at FIXED within `work`, and gives up root half way. Its parent keeps root. */
#include "check.h"

static __attribute__((noinline)) void store(int word)
{
    ((volatile uint32_t *)FIXED)[word] = 1;
}

static __attribute__((noinline)) int work(void)
{
    for (int word = 0; word < 20; word++) {
        store(word);
        CHECK(word != 9 || setuid(65534) == 0);
    }
    return (int)getuid();
}

static __attribute__((noinline)) void begin(void)
{
    map_fixed(PAGE, READ_WRITE, MAP_PRIVATE);
}

int main(void)
{
    begin();
    pid_t child = fork();
    if (child == 0)
        _exit(work() != 65534);
    expect_exit(child, 0);
    return 0;
}

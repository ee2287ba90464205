/* rerun.c: a short run whose code turns hot only over several. It needs no C library, so its runs differ
 * only in where it and its stack lie. */
#include <stdint.h>
#include <sys/syscall.h>

enum { ROUNDS = 1500 };

static uint64_t table[64];

uint64_t seed(void);
__asm__("seed: mov $0x5eed0001, %eax; ret"); /* A test changes the number in the file. */

__attribute__((noipa)) static uint64_t even(uint64_t state)
{
    return table[state >> 58] += state;
}

__attribute__((noipa)) static uint64_t odd(uint64_t state)
{
    return even(state + seed()) + table[1];
}

__attribute__((noipa)) static uint64_t work(void)
{
    uint64_t state = 1;
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t (*volatile step)(uint64_t) = round % 16 ? odd : even;
        state = step(state) * 6364136223846793005U + 1;
    }
    return state;
}

void run(void);
void run(void)
{
    table[0] = work();
    long number = SYS_write;
    __asm__ volatile("syscall" : "+a"(number) : "D"(1), "S"(table), "d"(8) : "rcx", "r11", "memory");
    __asm__ volatile("syscall" : : "a"(SYS_exit), "D"(0));
}

__asm__(".globl _start\n_start: call run");

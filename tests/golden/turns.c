/* The program in turns.furrow, which has what version 2 added: a mapping that two processes share, a kernel
 * write behind a pointer, and a preemption, which took a few tries. The files were made once:
 *
 *     gcc -O1 -static -nostdlib -fno-stack-protector turns.c -o /tmp/turns
 *     taskset 1 furrow record -o turns.furrow --compress small -- /tmp/turns
 *     /usr/bin/python3 ../oracle/reference_decoder.py turns.furrow > turns.csv
 *     furrow info --json turns.furrow > turns.json
 */
#include <linux/mman.h>
#include <linux/uio.h>
#include <sys/syscall.h>

enum { TURNS = 20, PAGE_BYTES = 4096 };

static char received[8];

static long call(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

void _start(void);
void _start(void)
{
    volatile long *counter =
        (long *)call(SYS_mmap, 0, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
    int down[2] = {0}, up[2] = {0};
    call(SYS_pipe, (long)down, 0, 0, 0);
    call(SYS_pipe, (long)up, 0, 0, 0);
    long is_parent = call(SYS_fork, 0, 0, 0, 0);
    struct iovec vector = {received, sizeof received};
    for (int turn = 0; turn < TURNS; turn++) {
        if (!is_parent || turn > 0)
            call(SYS_readv, is_parent ? up[0] : down[0], (long)&vector, 1, 0);
        ++*counter;
        call(SYS_write, is_parent ? down[1] : up[1], (long)"go", 2, 0);
    }
    call(SYS_wait4, -1, 0, 0, 0);
    call(SYS_exit, 0, 0, 0, 0);
}

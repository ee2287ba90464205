/* Patterns of access whose misses can be worked out by hand, or held against Cachegrind's. There is no
 * library and the stack is static, so any tool sees the same addresses. -DKERNEL=NAME chooses one. */
#include <stddef.h>
#include <stdint.h>

#ifndef KERNEL
#define KERNEL sweep
#endif

#define APART __attribute__((noinline, used))

enum { LINE = 64, BIG_LINES = 4096, SMALL_LINES = 64, PASSES = 4, SIDE = 96, STEPS = 60000 };

static volatile _Alignas(4096) uint8_t big[BIG_LINES * LINE], small[SMALL_LINES * LINE];
static volatile double left[SIDE][SIDE], right[SIDE][SIDE], product[SIDE][SIDE];

APART static void read_big(void)
{
    for (size_t i = 0; i < sizeof big; i += LINE)
        (void)big[i]; /* The load of big. */
}

APART static void write_small(void)
{
    for (size_t i = 0; i < sizeof small; i += LINE)
        small[i] = 1;
}

APART static void sweep(void)
{
    for (int pass = 0; pass < PASSES; pass++) {
        write_small();
        read_big();
    }
}

APART static void multiply(void)
{
    for (size_t i = 0; i < SIDE; i++)
        for (size_t j = 0; j < SIDE; j++)
            for (size_t k = 0; k < SIDE; k += 4)
                product[i][j] += left[i][k] * right[k][j];
}

static uint32_t next_random(uint32_t *state)
{
    *state = *state * 1664525 + 1013904223;
    return *state >> 8;
}

/* One access in nine straddles two lines. */
APART static void scatter(void)
{
    uint32_t state = 1;
    for (int step = 0; step < STEPS; step++) {
        uint32_t reach = step % 4 ? sizeof big / 16 : sizeof big - sizeof(uint64_t);
        __asm__ volatile("addq $1, (%0)" : : "r"(big + next_random(&state) % reach) : "memory", "cc");
    }
}

/* Jumps about in 600 stretches of 13 instructions, which start anywhere in a line. */
APART static void wander(void)
{
    extern const char stretches[];
    uint32_t state = 1;
    for (int step = 0; step < STEPS / 4; step++)
        ((void (*)(void))(uintptr_t)(stretches + next_random(&state) % 600 * 121))();
}

__asm__(".pushsection .text\n"
        "stretches: .rept 600; .rept 12; movabs $1, %rax; .endr; ret; .endr\n"
        ".lcomm stack, 65536\n"
        ".popsection\n");

void compute(void);

void compute(void)
{
    KERNEL();
}

__asm__(".pushsection .text; .globl _start\n"
        "_start: lea stack + 65536(%rip), %rsp; and $-16, %rsp\n"
        "   call compute\n"
        "   xor %edi, %edi; mov $60, %eax; syscall; .popsection\n");

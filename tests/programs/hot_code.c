/* hot_code.c: loops that run long enough to be translated along their paths, and then leave those paths in
 * every way. It needs no C library, so two runs with one layout give the same records. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { ROUNDS = 1000000, LAST_ROUNDS = 10000, RARE = 4999, PAGE = 4096, SA_RESTORER = 0x04000000 };

static _Alignas(PAGE) uint64_t guarded[PAGE / 8];
static uint64_t table[1024], faults, detours;

static long call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
    return number;
}

static void unprotect(void)
{
    faults++;
    call(SYS_mprotect, (uint64_t)guarded, PAGE, PROT_READ | PROT_WRITE, 0);
}

void restorer(void);
uint64_t *return_elsewhere_if(uint64_t condition, uint64_t *pointer);
__asm__("restorer: mov $15, %eax; syscall\n"
        /* The callee moves its own return address past the lea. */
        "return_elsewhere_if: mov (%rsi), %rax; call 1f; lea 8(%rsi), %rsi; mov (%rsi), %rax\n"
        "    mov %rsi, %rax; ret\n"
        "1:  lea (,%rdi,4), %rdx; add %rdx, (%rsp); ret\n");

/* Its likely direction turns round near the end. */
__attribute__((noinline)) static uint64_t walk(const uint64_t *from, unsigned count, unsigned round)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < count; i++)
        if ((i == 3) == (round < ROUNDS - LAST_ROUNDS))
            sum += table[(from[i] + i) % 1024];
        else
            sum ^= from[i + 1];
    return sum;
}

void run(void);
void run(void)
{
    uint64_t action[4] = {(uint64_t)unprotect, SA_RESTORER, (uint64_t)restorer, 0}, state = 1;
    call(SYS_rt_sigaction, SIGSEGV, (uint64_t)action, 0, 8);
    for (unsigned round = 0; round < ROUNDS; round++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        uint64_t *place = &table[state >> 55];
        if (round % RARE == 0)
            call(SYS_mprotect, (uint64_t)guarded, PAGE, PROT_NONE, 0);
        *place += walk(place, round % 7, round);
        detours += return_elsewhere_if(round % 13 == 0, place) == place;
        ((volatile uint64_t *)guarded)[round % 512] = *place + state;
    }
    call(SYS_write, 1, (uint64_t)guarded, PAGE, 0);
    call(SYS_exit, faults != ROUNDS / RARE + 1 || detours != ROUNDS / 13 + 1, 0, 0, 0);
}

__asm__(".globl _start; _start: call run");

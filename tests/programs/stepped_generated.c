/* stepped_generated.c: runs a generated loop until it is hot, calls getpid, and then patches the loop. It
 * needs no C library. The first byte of its input says where the loop lies: in writable memory ('w'), in
 * memory whose protection is flipped ('f'), or far from any arena ('l'). With a second byte, the loop faults
 * too. */
#include "hot_template.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>

enum { PAGE = 4096, SA_RESTORER = 0x04000000, ARITHMETIC_FLAGS = 0x8d5 };

static _Alignas(PAGE) uint32_t guarded[PAGE / 4];
static uint64_t results[64], *next_result = results;

static long call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d, r8 __asm__("r8") = UINT64_MAX, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

void restorer(void);
__asm__("restorer: mov $15, %eax; syscall\n");

static void unprotect(int signal, siginfo_t *info, ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    *next_result++ = (uint64_t)(saved[REG_RAX] + saved[REG_RIP] + (saved[REG_EFL] & ARITHMETIC_FLAGS) +
                                signal + info->si_code);
    call(SYS_mprotect, (uint64_t)guarded, PAGE, PROT_READ | PROT_WRITE, 0);
}

void _start(void);

__attribute__((force_align_arg_pointer)) void _start(void)
{
    static const uint32_t gate = 1;
    char input[2] = {0};
    call(SYS_read, 0, (uint64_t)input, sizeof input, 0);
    char kind = input[0];
    uint64_t action[] = {(uint64_t)unprotect, SA_SIGINFO | SA_RESTORER, (uint64_t)restorer, 0};
    call(SYS_rt_sigaction, SIGSEGV, (uint64_t)action, 0, 8);
    uint64_t anything = PROT_READ | PROT_WRITE | PROT_EXEC,
             usual = kind == 'f' ? PROT_READ | PROT_EXEC : anything;
    uint64_t code = kind == 'l' ? 0x70000000 : 0x200000000000;
    call(SYS_mmap, code, TEMPLATE_BYTES, anything, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    volatile uint8_t *bytes = (uint8_t *)code;
    for (unsigned i = 0; i < TEMPLATE_BYTES; i++)
        bytes[i] = hot_template[i];
    call(SYS_mprotect, code, TEMPLATE_BYTES, usual, 0);
    hot_loop *loop = (hot_loop *)code;
    for (unsigned i = 0; i < 8; i++) {
        loop(100000, guarded, &gate);
        call(SYS_nanosleep, (uint64_t) & (struct timespec){0, 10000000}, 0, 0, 0);
    }

    call(SYS_getpid, 0, 0, 0, 0);
    for (unsigned i = 0; i < 2 * TERMS; i++) {
        if (input[1])
            call(SYS_mprotect, (uint64_t)guarded, PAGE, PROT_NONE, 0);
        *next_result++ = loop(20, guarded, &gate);
        if (kind == 'f')
            call(SYS_mprotect, code, TEMPLATE_BYTES, PROT_READ | PROT_WRITE, 0);
        bytes[term_offsets[(i + 1) % TERMS] + i % 4] = (uint8_t)(i + 1);
        if (kind == 'f')
            call(SYS_mprotect, code, TEMPLATE_BYTES, usual, 0);
        *next_result++ =
            loop(20, kind == 'f' || i < TERMS ? guarded : (void *)(code + term_offsets[0]), &gate);
    }
    call(SYS_write, 1, (uint64_t)results, sizeof results, 0);
    call(SYS_exit, 0, 0, 0, 0);
}

/* scratch_registers.c: changes rcx and r10 in every way that a block may miss, and checks them behind a call,
 * a return and an indirect jump, for which translated code borrows them. A timer's signals arrive meanwhile.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { ROUNDS = 20000 };

__asm__(".text\n.globl passage\n.type passage, @function\npassage: ret\n.size passage, 1");

/* Leaves the block that has made the change, by each kind of link. r8 and r9 hold what is expected. */
#define CHECK(change)                                                                                        \
    change "; mov %%rcx, %%r8; mov %%r10, %%r9; jmp 1f; 1: call passage; cmp %%rcx, %%r8; jne 9f;"           \
           "cmp %%r10, %%r9; jne 9f; inc %%rcx; inc %%r8; jnz 2f; 2: lea 3f(%%rip), %%rax; jmp *%%rax;"      \
           "3: cmp %%rcx, %%r8; jne 9f; cmp %%r10, %%r9; jne 9f;"

static int check_round(long round)
{
    char bytes[8];
    int wrong = 1;
    /* clang-format off */
    __asm__ volatile("lea -128(%%rsp), %%rsp;"
                     CHECK("mov %[round], %%rcx; lea 1(%%rcx), %%r10")
                     CHECK("xchg %%rcx, %%r10")
                     CHECK("push %%r10; push %%rcx; pop %%r10; pop %%rcx")
                     CHECK("mov $3, %%ecx; 4: call passage; dec %%rcx; jnz 4b")
                     CHECK("mov $3, %%r10d; 4: call passage; sub $1, %%r10; jnz 4b")
                     CHECK("mov $3, %%ecx; 4: call passage; loop 4b")
                     CHECK("mov $8, %%ecx; call passage; mov %[bytes], %%rdi; rep stosb")
                     CHECK("mov %[round], %%rcx; call passage; lock xadd %%rcx, (%[bytes])")
                     CHECK("test $1, %[round]; cmovnz %[round], %%r10; setz %%cl")
                     CHECK("test $63, %[round]; jnz 4f; mov $110, %%eax; syscall; 4:")
                     "movl $0, %[wrong]; 9: lea 128(%%rsp), %%rsp"
                     : [wrong] "+r"(wrong)
                     : [round] "r"(round), [bytes] "r"(bytes)
                     : "rax", "rcx", "rdi", "r8", "r9", "r10", "r11", "memory", "cc");
    /* clang-format on */
    return wrong;
}

static void clobber(int number)
{
    __asm__ volatile("mov %0, %%ecx; mov %0, %%r10d" : : "r"(number) : "rcx", "r10");
}

int main(void)
{
    signal(SIGALRM, clobber);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    for (long round = 0; round < ROUNDS; round++)
        if (check_round(round))
            return 1;
    puts("ok");
    return 0;
}

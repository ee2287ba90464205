/* Branches of every kind, and code that looks at its own stack. */
#include "check.h"

#include <asm/prctl.h>
#include <execinfo.h>
#include <setjmp.h>

enum { STATUS_AND_DIRECTION = 0xcd5 };

/* Sets the flags, passes through every kind of branch, and returns the flags. */
uint64_t carry_flags(uint64_t flags);
__asm__("carry_flags: push %rdi; popfq\n"
        "   jmp 1f; ud2\n"
        "1: lea 1f(%rip), %rax; jmp *%rax; ud2\n"
        "1: lea 9f(%rip), %rax; call 9f; call *%rax\n"
        "   push %rax; call *(%rsp); call 8f\n"
        "   jc 1f; nop\n"
        "1: jo 1f; nop\n"
        "1: mov $3, %ecx\n"
        "1: loop 1b\n"
        "   jrcxz 1f; ud2\n"
        "1: mov $39, %eax; syscall\n" /* getpid */
        "   pushfq; pop %rax; cld\n"
        "9: ret\n"
        "8: ret $8\n");

static void flags_across_branches(void)
{
    for (int round = 0; round < 20; round++)
        for (uint64_t flags = 0; flags <= STATUS_AND_DIRECTION; flags++)
            if ((flags & ~STATUS_AND_DIRECTION) == 0)
                CHECK((carry_flags(flags) & STATUS_AND_DIRECTION) == flags);
}

/* Puts 1 to 16 in the red zone, jumps indirectly `jumps` times, makes a system call and sums the zone. */
uint64_t sum_red_zone(uint64_t jumps);
__asm__("sum_red_zone: mov $16, %ecx\n"
        "1: mov %rcx, -136(%rsp,%rcx,8); loop 1b\n"
        "1: lea 2f(%rip), %rax; jmp *%rax\n"
        "2: dec %rdi; jnz 1b\n"
        "   mov $39, %eax; syscall\n"
        "   xor %eax, %eax; mov $16, %ecx\n"
        "1: add -136(%rsp,%rcx,8), %rax; loop 1b\n"
        "   ret\n");

static void red_zone(void)
{
    CHECK(sum_red_zone(1) == 16 * 17 / 2);
    CHECK(sum_red_zone(1000000) == 16 * 17 / 2);
}

/* Calls `function`, which returns to `after_call`. */
void call_through(void (*function)(void));
extern const char after_call[];
__asm__("call_through: .cfi_startproc\n"
        "   push %rax; .cfi_adjust_cfa_offset 8\n"
        "   call *%rdi\n"
        "after_call: pop %rax; .cfi_adjust_cfa_offset -8\n"
        "   ret; .cfi_endproc\n");

static void look_at_frames(void)
{
    extern const char etext[];
    void *frames[16];
    CHECK(__builtin_return_address(0) == after_call);
    CHECK(backtrace(frames, COUNT(frames)) >= 4);
    CHECK(frames[1] == after_call);
    CHECK((char *)frames[0] < etext && (char *)frames[2] < etext);
}

static void stack_walk(void)
{
    call_through(look_at_frames);
}

static jmp_buf landing;
static volatile int depth;

static void descend(void)
{
    if (++depth % 50 == 0)
        longjmp(landing, 1);
    call_through(descend);
}

static void long_jumps(void)
{
    (void)setjmp(landing);
    if (depth < 5000)
        descend();
    CHECK(depth == 5000);
    stack_walk();
}

static ucontext_t outer, inner;

static void count_and_yield(void)
{
    for (;; depth++)
        CHECK(swapcontext(&inner, &outer) == 0);
}

static void context_switches(void)
{
    CHECK(getcontext(&inner) == 0);
    inner.uc_stack = (stack_t){.ss_sp = map_fixed(16 * PAGE, READ_WRITE, MAP_PRIVATE), .ss_size = 16 * PAGE};
    makecontext(&inner, count_and_yield, 0);
    for (volatile int i = 0; i < 300; i++)
        CHECK(swapcontext(&outer, &inner) == 0 && depth == i);
    stack_walk();
}

static void recurse(void)
{
    if (++depth < 100000)
        call_through(recurse);
    depth--;
}

static void deep_recursion(void)
{
    recurse();
    CHECK(depth == 0);
}

/* Position-independent code whose untaken paths lead to junk, far away, and off the end of its page. */
extern const char edge_start[], edge_end[];
__asm__("edge_start: xor %eax, %eax\n"
        "   jnz 2f\n"
        "   jnz . + 0x100000\n"
        "   jmp 3f\n"
        "1: mov $7, %al; ret\n"
        "2: .byte 0x06, 0xff, 0xff\n" /* No instructions. */
        "3: jz 1b\n"
        "edge_end:\n");

static void junk_behind_untaken_branches(void)
{
    uint8_t *entry = map_fixed(PAGE, READ_WRITE, MAP_PRIVATE) + PAGE - (edge_end - edge_start);
    memcpy(entry, edge_start, edge_end - edge_start);
    CHECK(mprotect(FIXED, PAGE, PROT_READ | PROT_EXEC) == 0);
    CHECK(((int (*)(void))entry)() == 7);
}

static uint64_t read_through_gs(void)
{
    uint64_t value;
    __asm__ volatile("mov %%gs:8, %0" : "=r"(value));
    return value;
}

HANDLER(check_gs)
{
    CHECK(read_through_gs() == 22);
}

static void *inherit_gs(void *unused)
{
    CHECK(read_through_gs() == 22);
    return unused;
}

static void own_gs_base(void)
{
    static uint64_t block[2] = {11, 22};
    void *base = block;
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == NULL);
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, block) == 0);
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == block);
    handle(SIGUSR1, check_gs, 0);
    CHECK(raise(SIGUSR1) == 0);
    join(start_thread(inherit_gs, NULL));
    pid_t child = fork();
    if (child == 0)
        _exit((int)read_through_gs());
    expect_exit(child, 22);
}

/* The transaction is aborted on purpose, so it ends at its fallback with its store undone. */
static void transaction(void)
{
    int stored = 0;
    __asm__ volatile("xbegin 1f; movl $1, %0; xabort $1; ud2; 1:" : "+m"(stored) : : "rax");
    CHECK(stored == 0);
}

/* Runs one 32-bit instruction. No 64-bit translator can follow. */
static void compatibility_mode(void)
{
    uint8_t *stack = map_fixed(PAGE, READ_WRITE, MAP_PRIVATE) + PAGE;
    uint32_t value = 41;
    __asm__ volatile("xchg %1, %%rsp; pushq $0x23; pushq $1f; lretq\n"
                     ".code32; 1: inc %%eax; ljmp $0x33, $2f; .code64\n"
                     "2: xchg %1, %%rsp"
                     : "+a"(value), "+b"(stack));
    CHECK(value == 42);
}

CASES(CASE(flags_across_branches), CASE(red_zone), CASE(stack_walk), CASE(long_jumps), CASE(context_switches),
      CASE(deep_recursion), CASE(junk_behind_untaken_branches), CASE(own_gs_base), CASE(transaction),
      CASE(compatibility_mode))

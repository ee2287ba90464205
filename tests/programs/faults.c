/* Instructions that fault, and what their handlers see. The page at FIXED is open, and the next is closed. */
#include "check.h"

#include <setjmp.h>

#define CLOSED (FIXED + PAGE)

static greg_t seen[NGREG];
static siginfo_t seen_info;
static volatile int faults;

static void remember(const siginfo_t *info, void *context)
{
    memcpy(seen, saved_registers(context), sizeof seen);
    seen_info = *info;
    faults++;
}

HANDLER(open_page)
{
    remember(info, context);
    FIXED[100] = 1; /* Marks the handler's place in the trace. */
    CHECK(mprotect(CLOSED, PAGE, READ_WRITE) == 0);
}

static void prepare(int signal, void (*handler)(int, siginfo_t *, void *))
{
    static uint8_t stack[1 << 16];
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
    map_fixed(2 * PAGE, READ_WRITE, MAP_PRIVATE);
    CHECK(mprotect(CLOSED, PAGE, PROT_NONE) == 0);
    handle(signal, handler, SA_ONSTACK);
}

/* rdi is FIXED. The other registers but rsp are numbered as in a ucontext, and carry is set. */
void store_three_times(uint8_t *page);
extern const char second_store[];
__asm__("store_three_times: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "   .set number, 100\n"
        "   .irp name, r8, r9, r10, r11, r12, r13, r14, r15, rsi, rsi, rbp, rbx, rdx, rax, rcx\n"
        "   mov $number, %\\name; .set number, number + 1\n"
        "   .endr\n"
        "   stc\n"
        "   mov %r11, (%rdi)\n"
        "   lea 8(%rdi), %rdi\n"
        "second_store: mov %r11, 4088(%rdi)\n"
        "   setc (%rdi)\n"
        "   pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n");

static void three_stores(void)
{
    prepare(SIGSEGV, open_page);
    store_three_times(FIXED);
    CHECK(faults == 1 && seen_info.si_addr == CLOSED && seen_info.si_code == SEGV_ACCERR);
    CHECK(seen[REG_RIP] == (greg_t)second_store && seen[REG_EFL] & 1);
    for (int i = REG_R8; i <= REG_RCX; i++)
        CHECK(seen[i] == (i == REG_RDI ? (greg_t)(FIXED + 8) : 100 + i));
    CHECK(seen[REG_TRAPNO] == 14 && seen[REG_CR2] == (greg_t)CLOSED);
    CHECK(FIXED[0] == 100 + REG_R11 && CLOSED[0] == 100 + REG_R11 && FIXED[8] == 1);
}

static void inside_rep(void)
{
    prepare(SIGSEGV, open_page);
    uint8_t *to = CLOSED - 16;
    size_t count = 4;
    __asm__ volatile("rep stosq" : "+D"(to), "+c"(count) : "a"(-1L) : "memory");
    CHECK(faults == 1 && seen[REG_RDI] == (greg_t)CLOSED && seen[REG_RCX] == 2);
    CHECK(to == CLOSED + 16 && count == 0 && CLOSED[-16] == 0xff && CLOSED[15] == 0xff);
}

static void inside_gather(void)
{
    static const int32_t indexes[4] = {0, 8, PAGE, 16};
    int32_t result[4];
    prepare(SIGSEGV, open_page);
    FIXED[16] = 9;
    __asm__ volatile("vmovdqu %1, %%xmm1; vpcmpeqd %%xmm2, %%xmm2, %%xmm2\n"
                     "vpgatherdd %%xmm2, (%2,%%xmm1), %%xmm0; vmovdqu %%xmm0, %0"
                     : "=m"(result)
                     : "m"(indexes), "r"(FIXED)
                     : "xmm0", "xmm1", "xmm2", "memory");
    CHECK(faults == 1 && seen_info.si_addr == CLOSED && result[2] == 0 && result[3] == 9);
}

/* attempt(code, value) jumps to `code` with `value` in rax and rsp, and a marker in r11 and rcx. A handler
 * that sets rip to `recover` makes it return rax. */
uint64_t attempt(const void *code, const void *value);
extern const char recover[], by_call[], by_indirect_call[], by_ret[], by_push[], by_pop[], by_leave[],
    by_jump_through[], by_call_through[], by_jump[], by_exchange[], by_relative[], by_divide[], by_ud2[],
    by_junk[], by_reserved[], by_hlt[], by_int3[], by_misaligned[];
__asm__(".lcomm kept_rsp, 8\n"
        "attempt: push %rbp; mov %rsp, kept_rsp(%rip)\n"
        "   mov %rsi, %rsp; mov %rsi, %rax; mov %rsi, %rbp; mov $77, %r11; mov $77, %ecx; jmp *%rdi\n"
        "recover: mov kept_rsp(%rip), %rsp; pop %rbp; ret\n"
        "by_call: call recover\n"
        "by_indirect_call: call *%rdi\n"
        "by_ret: ret\n"
        "by_push: push %r11\n"
        "by_pop: pop %r11\n"
        "by_leave: leave\n"
        "by_jump_through: jmp *(%rax)\n"
        "by_call_through: call *(%rax)\n"
        "by_jump: jmp *%rax\n"
        "by_exchange: lock xadd %r11, (%rax)\n"
        "by_relative: mov %r11, by_relative(%rip)\n"
        "by_divide: divq kept_zero(%rip); .lcomm kept_zero, 8\n"
        "by_ud2: ud2\n"
        "by_junk: .byte 0x06\n"           /* push %es, which 64-bit mode lacks. */
        "by_reserved: .byte 0x0f, 0x04\n" /* Never assigned. */
        "by_hlt: hlt\n"
        "by_int3: int3\n"
        "by_misaligned: movaps 1(%rax), %xmm0\n");

HANDLER(redirect)
{
    remember(info, context);
    saved_registers(context)[REG_RIP] = (greg_t)recover;
    saved_registers(context)[REG_RAX] = signal;
}

struct fault {
    const void *code, *value;
    int signal;
    const void *rip, *address;
};

static void expect_faults(const struct fault *cases, size_t count)
{
    prepare(SIGSEGV, redirect);
    for (const struct fault *fault = cases; fault < cases + count; fault++) {
        handle(fault->signal, redirect, SA_ONSTACK);
        for (int again = 0; again < 2; again++) {
            CHECK(dprintf(STDERR_FILENO, "%td ", fault - cases) > 0);
            CHECK(attempt(fault->code, fault->value) == (uint64_t)fault->signal);
            CHECK(seen[REG_RIP] == (greg_t)fault->rip && seen_info.si_addr == fault->address);
            CHECK(seen[REG_RSP] == (greg_t)fault->value && seen[REG_RAX] == (greg_t)fault->value);
            CHECK(seen[REG_R11] == 77 && seen[REG_RCX] == 77);
        }
    }
}

static void in_stack_and_branch_instructions(void)
{
    const struct fault cases[] = {
        {by_call, CLOSED + 8, SIGSEGV, by_call, CLOSED},
        {by_indirect_call, CLOSED + 8, SIGSEGV, by_indirect_call, CLOSED},
        {by_push, CLOSED + 8, SIGSEGV, by_push, CLOSED},
        {by_ret, CLOSED, SIGSEGV, by_ret, CLOSED},
        {by_pop, CLOSED, SIGSEGV, by_pop, CLOSED},
        {by_leave, CLOSED, SIGSEGV, by_leave, CLOSED},
        {by_jump_through, CLOSED, SIGSEGV, by_jump_through, CLOSED},
        {by_call_through, CLOSED, SIGSEGV, by_call_through, CLOSED},
        {by_exchange, CLOSED, SIGSEGV, by_exchange, CLOSED},
        {by_relative, FIXED, SIGSEGV, by_relative, by_relative},
    };
    expect_faults(cases, COUNT(cases));
}

static void at_code_that_cannot_be_fetched(void)
{
    const struct fault cases[] = {
        {by_jump, NULL, SIGSEGV, NULL, NULL},
        {by_jump, CLOSED + PAGE, SIGSEGV, CLOSED + PAGE, CLOSED + PAGE},
        {by_jump, CLOSED, SIGSEGV, CLOSED, CLOSED},
        {by_jump, FIXED, SIGSEGV, FIXED, FIXED},
    };
    expect_faults(cases, COUNT(cases));
}

static void of_other_kinds(void)
{
    const struct fault cases[] = {
        {by_divide, FIXED, SIGFPE, by_divide, by_divide},
        {by_ud2, FIXED, SIGILL, by_ud2, by_ud2},
        {by_hlt, FIXED, SIGSEGV, by_hlt, NULL},
        {by_misaligned, FIXED, SIGSEGV, by_misaligned, NULL},
        {by_int3, FIXED, SIGTRAP, by_int3 + 1, NULL},
    };
    expect_faults(cases, COUNT(cases));
}

static void at_bytes_that_are_no_instruction(void)
{
    const struct fault cases[] = {
        {by_junk, FIXED, SIGILL, by_junk, by_junk},
        {by_reserved, FIXED, SIGILL, by_reserved, by_reserved},
    };
    expect_faults(cases, COUNT(cases));
}

HANDLER(repair_pointer)
{
    saved_registers(context)[REG_RDI] = (greg_t)(FIXED + 64);
    CHECK(mprotect(CLOSED, PAGE, READ_WRITE) == 0);
    ((ucontext_t *)context)->uc_mcontext.fpregs->_xmm[3].element[0] = 1234;
}

/* The store after the fault goes where the handler says, and so does the one that follows from it. */
static void handler_changes_registers(void)
{
    prepare(SIGSEGV, repair_pointer);
    uint8_t *pointer = FIXED;
    __asm__ volatile("pxor %%xmm3, %%xmm3; movb $1, (%0); movb $2, 4096(%0); movd %%xmm3, 8(%0)"
                     : "+D"(pointer)
                     :
                     : "xmm3", "memory");
    CHECK(pointer == FIXED + 64 && CLOSED[64] == 2 && *(uint32_t *)(FIXED + 72) == 1234);
}

static sigjmp_buf escape;

HANDLER(escape_from_handler)
{
    remember(info, context);
    siglongjmp(escape, 1);
}

static void *overflow_twice(void *unused)
{
    prepare(SIGSEGV, escape_from_handler);
    (void)sigsetjmp(escape, 1);
    if (faults < 2)
        __asm__ volatile("1: sub $1000, %rsp; call 1b");
    uintptr_t distance = seen[REG_RSP] - (uintptr_t)seen_info.si_addr;
    CHECK(distance == 8 && !is_blocked(SIGSEGV));
    return unused;
}

static void stack_overflow(void)
{
    overflow_twice(NULL);
}

static void stack_overflow_in_thread(void)
{
    join(start_thread(overflow_twice, NULL));
}

static void past_the_end_of_a_file(void)
{
    prepare(SIGBUS, escape_from_handler);
    volatile uint8_t *mapped = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
    if (sigsetjmp(escape, 1) == 0)
        (void)*mapped;
    CHECK(faults == 1 && seen_info.si_addr == mapped);
}

CASES(CASE(three_stores), CASE(inside_rep), CASE(inside_gather), CASE(in_stack_and_branch_instructions),
      CASE(at_code_that_cannot_be_fetched), CASE(of_other_kinds), CASE(at_bytes_that_are_no_instruction),
      CASE(handler_changes_registers), CASE(stack_overflow), CASE(stack_overflow_in_thread),
      CASE(past_the_end_of_a_file))

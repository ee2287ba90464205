/* Instructions that fault or are interrupted, and then are run again. Each case gets its instruction to
 * finish ROUNDS times, and ends by storing to FIXED. The page behind that one is closed. */
#include "check.h"

#include <setjmp.h>

#define CLOSED (FIXED + PAGE)
#define WILD UINT64_C(0x4141414141414141)

enum { ROUNDS = 60, HOT_ROUNDS = 40000 };

void store(uint8_t *place), fill(uint8_t *place, long, long, long count), gather(uint8_t *place);
long system_call(long, long, long, long number);
__asm__(".macro function name; .globl \\name; .type \\name, @function; \\name:; .endm\n"
        ".macro end_of name; .size \\name, . - \\name; .endm\n"
        "function store; movb $1, (%rdi); ret; end_of store\n"
        "function fill; rep stosb; ret; end_of fill\n"
        "gather: vmovdqu lanes(%rip), %xmm1; vpcmpeqd %xmm2, %xmm2, %xmm2\n"
        "   vpgatherdd %xmm2, (%rdi,%xmm1), %xmm0; ret\n"
        "lanes: .long 0, 8, 4096, 4100\n"
        "system_call: mov %ecx, %eax\n"
        "function call_kernel; syscall; ret; end_of call_kernel\n");

static void protect(int protection)
{
    CHECK(mprotect(CLOSED, PAGE, protection) == 0);
}

static void prepare(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
    map_fixed(2 * PAGE, READ_WRITE, MAP_PRIVATE);
    handle(signal, handler, flags);
}

static void mark_end(void)
{
    *(volatile uint8_t *)FIXED = 1;
}

/* Every other time it leaves the page closed. */
HANDLER(open_page)
{
    static int calls;
    if (++calls % 2 == 0)
        protect(READ_WRITE);
}

static void faulting_store(void)
{
    prepare(SIGSEGV, open_page, 0);
    for (int i = 0; i < ROUNDS; i++) {
        protect(PROT_NONE);
        store(CLOSED);
    }
    mark_end();
}

static void in_writable_code(void)
{
    CHECK(mprotect((void *)((uintptr_t)store & -PAGE), PAGE, READ_WRITE | PROT_EXEC) == 0);
    faulting_store();
}

HANDLER(store_then_open_page)
{
    store(FIXED + 1);
    protect(READ_WRITE);
}

static void also_run_by_the_handler(void)
{
    prepare(SIGSEGV, store_then_open_page, 0);
    for (int i = 0; i < ROUNDS / 2; i++) {
        protect(PROT_NONE);
        store(CLOSED);
    }
    mark_end();
}

static sigjmp_buf escape;

HANDLER(give_up)
{
    siglongjmp(escape, 1);
}

/* Each try is a pass of its own. */
static void given_up(void)
{
    static volatile int tries;
    prepare(SIGSEGV, give_up, 0);
    protect(PROT_NONE);
    (void)sigsetjmp(escape, 1);
    if (tries++ < ROUNDS)
        store(CLOSED);
    mark_end();
}

static void broken_off_rep(void)
{
    prepare(SIGSEGV, open_page, 0);
    for (int i = 0; i < ROUNDS; i++) {
        protect(PROT_NONE);
        fill(CLOSED - i % 7, 0, 0, 10);
    }
    mark_end();
}

static void broken_off_gather(void)
{
    prepare(SIGSEGV, open_page, 0);
    for (int i = 0; i < ROUNDS; i++) {
        protect(PROT_NONE);
        gather(FIXED);
    }
    mark_end();
}

static int ends[2];

HANDLER(feed_pipe)
{
    CHECK(write(ends[1], "x", 1) == 1);
}

static atomic_int round_number;

static void *interrupt_each_read(void *unused)
{
    for (int i = 1; i <= ROUNDS; i++) {
        while (round_number != i)
            sched_yield();
        if (i % 2)
            wait_until_in_call(getpid(), SYS_read);
        CHECK(tgkill(getpid(), getpid(), SIGUSR1) == 0);
    }
    return unused;
}

static void restarted_read(void)
{
    char byte;
    prepare(SIGUSR1, feed_pipe, SA_RESTART);
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_thread(interrupt_each_read, NULL);
    while (++round_number <= ROUNDS)
        CHECK(system_call(ends[0], (long)&byte, 1, SYS_read) == 1);
    join(thread);
    mark_end();
}

/* Each of these branches to `target`, with that also in rdi and r11, and notes the stack pointer at the
 * branch. */
void by_call(uint64_t target), by_jump(uint64_t target), by_memory(uint64_t target),
    by_return(uint64_t target);
extern const char at_call[], at_jump[], at_memory[], at_return[], just_return[];
uint64_t branch_target, stack_pointer;
__asm__(".macro note; mov %rdi, %r11; mov %rdi, branch_target(%rip); mov %rsp, stack_pointer(%rip); .endm\n"
        "by_call: note; function at_call; call *%r11; ret; end_of at_call\n"
        "by_jump: note; at_jump: jmp *%rdi\n"
        "by_memory: lea branch_target(%rip), %rax; note; at_memory: call *(%rax); ret\n"
        "function by_return; push %rax; push %rdi; note; at_return: ret $8; end_of by_return\n"
        "just_return: ret\n");

static const char *expected_rip;
static volatile int faults;

HANDLER(mend_target)
{
    greg_t *registers = saved_registers(context);
    CHECK(registers[REG_RIP] == (greg_t)expected_rip && registers[REG_RSP] == (greg_t)stack_pointer);
    CHECK(info->si_code == SI_KERNEL && !info->si_addr && registers[REG_TRAPNO] == 13 && !registers[REG_ERR]);
    CHECK(registers[REG_R11] == (greg_t)WILD && registers[REG_RDI] == (greg_t)WILD);
    registers[REG_R11] = registers[REG_RDI] = (greg_t)(branch_target = (uint64_t)just_return);
    if (expected_rip == at_return)
        *(uint64_t *)stack_pointer = branch_target;
    faults++;
}

static void branch_wildly(int rounds, int period)
{
    static const struct {
        void (*function)(uint64_t);
        const char *branch;
    } kinds[] = {{by_call, at_call}, {by_jump, at_jump}, {by_memory, at_memory}, {by_return, at_return}};
    prepare(SIGSEGV, mend_target, 0);
    for (int i = 0; i < rounds; i++) {
        for (size_t kind = 0; kind < COUNT(kinds); kind++) {
            expected_rip = kinds[kind].branch;
            kinds[kind].function(i % period ? (uint64_t)just_return : WILD);
        }
    }
    CHECK(faults == (int)COUNT(kinds) * rounds / period);
    mark_end();
}

static void wild_branches(void)
{
    branch_wildly(ROUNDS, 2);
}

static void wild_branches_in_hot_code(void)
{
    branch_wildly(10 * HOT_ROUNDS, HOT_ROUNDS);
}

HANDLER(skip_call)
{
    greg_t *registers = saved_registers(context);
    CHECK(registers[REG_RIP] == (greg_t)expected_rip && info->si_code == SI_KERNEL);
    registers[REG_RIP] += 5;
    faults++;
}

/* The code lies near the top of the address space. */
static void wild_direct_call(void)
{
    static const uint8_t code[] = {0x90, 0xe8, 0xff, 0xff, 0xff, 0x7f, 0xc3}; /* nop ; call .+2G ; ret */
    char *place = (char *)0x7fffa0000000;
    prepare(SIGSEGV, skip_call, 0);
    while (mmap(place, PAGE, READ_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1,
                0) != place)
        place += 1 << 24;
    expected_rip = place + 1;
    ((void (*)(void))memcpy(place, code, sizeof code))();
    CHECK(faults == 1);
    mark_end();
}

CASES(CASE(wild_direct_call), CASE(faulting_store), CASE(in_writable_code), CASE(also_run_by_the_handler),
      CASE(given_up), CASE(broken_off_rep), CASE(broken_off_gather), CASE(restarted_read),
      CASE(wild_branches), CASE(wild_branches_in_hot_code))

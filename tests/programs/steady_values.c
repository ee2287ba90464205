/* steady_values.c: a loop whose pointers and branches hardly ever change, so that its hot blocks grow long
 * and get guards of every kind. Its input says how often each of those then fails. Flags and scratch
 * registers are live throughout, and all end up in the output. It needs no C library, so two runs with one
 * layout give the same records. */
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

enum { PAGE = 4096, SA_RESTORER = 0x04000000, BRANCHES = 24, MAX_THREADS = 3, STATUS_FLAGS = 0x8d5 };
enum { NEAR, FAR, INDEX, DISTANCE, OTHER_NEAR, OTHER_FAR, TARGET, FRAGILE, BITS, FIELDS };

#define FAR_ADDRESS 0x654321000000
#define NOT_CANONICAL 0x8000000000000000

/* A period of 0 means never. getpid marks the round `first_miss`. From the round `change` on, every pointer
 * has another value. */
static struct {
    uint64_t rounds, miss_period, first_miss, fault_period, change, threads, timer_us;
} input;

uint64_t near[512];
static _Alignas(PAGE) uint64_t fragile[PAGE / 8];
static _Alignas(16) char stacks[MAX_THREADS][1 << 16];
static uint64_t *far, sums[MAX_THREADS], noted;
static _Atomic uint64_t started, finished;

static long call(long number, uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
    register uint64_t r10 __asm__("r10") = d, r8 __asm__("r8") = -1, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

void restorer(void), usual(void), unusual(void), spawn(char *stack_end);
uint64_t visit(const uint64_t *fields, const uint64_t *moving, uint64_t sum);
__asm__("restorer: mov $15, %eax; syscall\n"
        /* Follows a pointer between the setting of the flags and their use. */
        ".macro follow field, register, address\n"
        "    rol $7, %rdx; sub %rax, %rdx; mov 8*\\field(%rdi), \\register; mov \\address, %rax\n"
        "    pushf; adc %rcx, %rdx; lea (%rdx,%r10,2), %rdx; pop %r9; and $0x8d5, %r9d; add %r9, %rdx\n"
        ".endm\n"
        "visit: xor %eax, %eax; mov %rdx, %rcx; mov %rdx, %r10; lea near(%rip), %r8\n"
        "    follow 0, %rcx, (%rcx)\n"
        "    follow 1, %r10, 8(%r10)\n"
        "    follow 2, %rcx, \"(%r8,%rcx,8)\"\n"
        "    follow 2, %r11, \"(%r8,%r11,8)\"\n"
        /* rcx lies a constant away from a value that is gone from its register. */
        "    mov %rsi, -8(%rsp); mov -8(%rsp), %rsi; add (%rsi), %rdx\n"
        "    mov 24(%rdi), %rsi; add -8(%rsp), %rsi; mov %rsi, %rcx\n"
        "    cmp %rdx, %rax; mov (%rcx), %rsi; adc %rsi, %rdx\n"
        "    follow 4, %rsi, (%rsi)\n"
        "    follow 5, %rcx, 16(%rcx)\n"
        "    mov 64(%rdi), %r9\n"
        "    .rept 24; shr %r9; jnc 1f; lea 3(%rdx,%rdx,2), %rdx; 1: inc %rdx; .endr\n"
        "    mov 48(%rdi), %rsi; cmp %rax, %rdx; call *%rsi\n"
        "    follow 7, %r11, (%r11)\n"
        "    mov %rdx, %rax; ret\n"
        "unusual: not %rdx\n"
        "usual: adc %rcx, %rdx; ret\n"
        "spawn: mov %rdi, %rsi; mov $0x10f00, %edi; mov $56, %eax; syscall; test %eax, %eax; jnz 1f\n"
        "    call work; mov $60, %eax; syscall\n"
        "1:  ret\n");

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    static const int seen[] = {REG_RAX, REG_RCX, REG_RDX, REG_R10, REG_RIP};
    for (unsigned i = 0; i < sizeof seen / sizeof *seen; i++)
        noted = noted * 31 + (uint64_t)registers[seen[i]];
    noted += (uint64_t)(registers[REG_EFL] & STATUS_FLAGS) + (uint64_t)number;
    if (info->si_code == SI_KERNEL)
        registers[REG_RSI] = (greg_t)usual;
    else
        call(SYS_mprotect, (uint64_t)fragile, PAGE, PROT_READ, 0);
}

static void on_timer(void)
{
}

static int is_due(uint64_t round, uint64_t period)
{
    return period && round % period == period - 1;
}

static void disturb(uint64_t *fields, uint64_t count)
{
    uint64_t choice = count % (BITS + BRANCHES);
    if (choice >= BITS)
        fields[BITS] = UINT64_C(1) << (choice - BITS);
    else
        fields[choice] = choice == TARGET ? (uint64_t)unusual : fields[choice] + 8;
}

static void provoke_fault(uint64_t *fields, uint64_t count)
{
    if (count % 2)
        fields[TARGET] = NOT_CANONICAL;
    else
        call(SYS_mprotect, (uint64_t)fragile, PAGE, PROT_NONE, 0);
}

void work(void);
void work(void)
{
    uint64_t thread = started++, sum = 1;
    for (uint64_t round = 0; round < input.rounds; round++) {
        uint64_t shift = round >= input.change ? 8 : 0;
        uint64_t fields[FIELDS] = {[NEAR] = (uint64_t)&near[3 + thread] + shift,
                                   [FAR] = FAR_ADDRESS + shift,
                                   [INDEX] = 5 + shift,
                                   [DISTANCE] = 24 + shift,
                                   [OTHER_NEAR] = (uint64_t)near + shift,
                                   [OTHER_FAR] = (uint64_t)&far[8] + shift,
                                   [TARGET] = (uint64_t)usual,
                                   [FRAGILE] = (uint64_t)fragile + shift};
        if (round == input.first_miss)
            call(SYS_getpid, 0, 0, 0, 0);
        if (round >= input.first_miss && is_due(round, input.miss_period))
            disturb(fields, round / input.miss_period);
        if (is_due(round, input.fault_period))
            provoke_fault(fields, round / input.fault_period);
        sum = visit(fields, &near[sum >> 56], sum);
    }
    sums[thread] = sum;
    finished++;
}

void run(void);
void run(void)
{
    call(SYS_read, 0, (uint64_t)&input, sizeof input, 0);
    far = (uint64_t *)call(SYS_mmap, FAR_ADDRESS, PAGE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED);
    for (uint64_t i = 0; i < 64; i++)
        near[i] = far[i] = fragile[i] = i * 0x9e3779b97f4a7c15;
    uint64_t action[4] = {(uint64_t)on_fault, SA_RESTORER | SA_SIGINFO, (uint64_t)restorer, 0};
    call(SYS_rt_sigaction, SIGSEGV, (uint64_t)action, 0, 8);
    action[0] = (uint64_t)on_timer;
    call(SYS_rt_sigaction, SIGALRM, (uint64_t)action, 0, 8);
    struct itimerval timer = {{0, (long)input.timer_us}, {0, (long)input.timer_us}};
    call(SYS_setitimer, ITIMER_REAL, (uint64_t)&timer, 0, 0);
    for (uint64_t i = 1; i < input.threads; i++)
        spawn(stacks[i] + sizeof stacks[i]);
    work();
    while (finished < started || finished < input.threads)
        call(SYS_sched_yield, 0, 0, 0, 0);
    call(SYS_write, 1, (uint64_t)sums, sizeof sums, 0);
    call(SYS_write, 1, (uint64_t)&noted, sizeof noted, 0);
    call(SYS_exit_group, 0, 0, 0, 0);
}

__asm__(".globl _start; _start: call run");

/* Things that few programs do, and that a runtime inside the program could get in the way of. */
#include "restrictions.h"

#include <sys/resource.h>
#include <x86intrin.h>

static volatile sig_atomic_t handled;

static void *echo(void *value)
{
    return value;
}

static void use_thread_and_child(void)
{
    CHECK(join(start_thread(echo, FIXED)) == FIXED);
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    expect_exit(child, 7);
}

HANDLER(emulate_call)
{
    CHECK(info->si_syscall == SYS_getpriority);
    CHECK((greg_t)info->si_call_addr == saved_registers(context)[REG_RIP]);
    saved_registers(context)[REG_RAX] = 1234;
}

static void system_call_trapped_by_seccomp(void)
{
    handle(SIGSYS, emulate_call, 0);
    trap_call(SYS_getpriority);
    CHECK(syscall(SYS_getpriority, PRIO_PROCESS, 0) == 1234);
}

HANDLER(expect_disarmed)
{
    stack_t now;
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_DISABLE);
    CHECK((uint8_t *)&now > FIXED && (uint8_t *)&now < FIXED + 16 * PAGE);
}

static void alternate_stack_that_disarms(void)
{
    const int auto_disarm = (int)(1U << 31);
    stack_t stack = {map_fixed(16 * PAGE, READ_WRITE, MAP_PRIVATE), auto_disarm, 16 * PAGE};
    handle(SIGUSR1, expect_disarmed, SA_ONSTACK);
    CHECK(sigaltstack(&stack, NULL) == 0 && raise(SIGUSR1) == 0);
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_sp == FIXED && stack.ss_flags == auto_disarm);
}

HANDLER(expect_default_rounding)
{
    CHECK(_MM_GET_ROUNDING_MODE() == _MM_ROUND_NEAREST);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_DOWN);
}

static void *expect_rounding_up(void *unused)
{
    CHECK(_MM_GET_ROUNDING_MODE() == _MM_ROUND_UP);
    return unused;
}

static void rounding_mode(void)
{
    handle(SIGUSR1, expect_default_rounding, 0);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    CHECK(raise(SIGUSR1) == 0);
    expect_rounding_up(NULL);
    join(start_thread(expect_rounding_up, NULL));
}

HANDLER(fork_in_handler)
{
    handled = fork();
}

static void both_return_from_one_handler(void)
{
    handle(SIGUSR1, fork_in_handler, 0);
    CHECK(raise(SIGUSR1) == 0);
    if (handled == 0)
        _exit(7);
    expect_exit(handled, 7);
}

static void *die_holding(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    return NULL;
}

static void robust_mutex(void)
{
    pthread_mutexattr_t robust;
    pthread_mutex_t mutex;
    CHECK(pthread_mutexattr_init(&robust) == 0 &&
          pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST) == 0);
    CHECK(pthread_mutex_init(&mutex, &robust) == 0);
    join(start_thread(die_holding, &mutex));
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
}

static void protection_keys(void)
{
    int key = pkey_alloc(0, PKEY_DISABLE_WRITE);
    CHECK(key > 0 && pkey_mprotect(map_fixed(PAGE, READ_WRITE, MAP_PRIVATE), PAGE, READ_WRITE, key) == 0);
    use_thread_and_child();
    CHECK(pkey_get(key) == PKEY_DISABLE_WRITE && pkey_set(key, 0) == 0);
    *(volatile uint8_t *)FIXED = 1;
}

static void growing_break(void)
{
    uint8_t *start = sbrk(0);
    CHECK(brk(start + (256 << 20)) == 0);
    ((volatile uint8_t *)start)[(256 << 20) - 1] = 1;
}

static void changed_root(void)
{
    CHECK(chroot(".") == 0 && chdir("/") == 0);
    use_thread_and_child();
}

/* The grandchild outlives its parent, in a session of its own. */
static void daemon_child(void)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(daemon(0, 0) == 0);
        use_thread_and_child();
        _exit(write(ends[1], "x", 1) != 1);
    }
    expect_exit(child, 0);
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 1);
}

enum { ALIGNMENT_CHECK = 1 << 18 };

HANDLER(expect_misalignment)
{
    __writeeflags(__readeflags() & ~ALIGNMENT_CHECK);
    CHECK(info->si_code == BUS_ADRALN && (saved_registers(context)[REG_EFL] & ALIGNMENT_CHECK));
    saved_registers(context)[REG_RDI]--;
    handled++;
}

/* Generated code stores to an aligned address, then to one that is not, which the handler aligns. */
static void alignment_checks(void)
{
    static const uint8_t code[] = {0x90, 0x48, 0x89, 0x3f, 0xc3}; /* nop ; mov %rdi,(%rdi) ; ret */
    void (*store)(void *) = memcpy(map_fixed(PAGE, READ_WRITE | PROT_EXEC, MAP_PRIVATE), code, sizeof code);
    handle(SIGBUS, expect_misalignment, 0);
    __writeeflags(__readeflags() | ALIGNMENT_CHECK);
    store(FIXED + 64);
    store(FIXED + 73);
    uint64_t flags = __readeflags();
    __writeeflags(flags & ~ALIGNMENT_CHECK);
    CHECK((flags & ALIGNMENT_CHECK) && handled == 1);
}

static void *wait_for_ever(void *unused)
{
    pause();
    return unused;
}

static void alignment_checks_with_a_signal_pending(void)
{
    change_mask(SIG_BLOCK, SIGBUS);
    start_thread(wait_for_ever, NULL);
    CHECK(kill(getpid(), SIGBUS) == 0);
    __writeeflags(__readeflags() | ALIGNMENT_CHECK);
    __writeeflags(__readeflags() & ~ALIGNMENT_CHECK);
}

HANDLER(count)
{
    handled++;
}

static void single_steps_itself(void)
{
    handle(SIGTRAP, count, 0);
    __asm__ volatile("pushf; orl $0x100, (%rsp); popf; nop; pushf; andl $~0x100, (%rsp); popf");
    CHECK(handled == 4);
}

CASES(CASE(system_call_trapped_by_seccomp), CASE(alternate_stack_that_disarms), CASE(rounding_mode),
      CASE(both_return_from_one_handler), CASE(robust_mutex), CASE(protection_keys), CASE(growing_break),
      CASE(changed_root), CASE(daemon_child), CASE(alignment_checks),
      CASE(alignment_checks_with_a_signal_pending), CASE(single_steps_itself))

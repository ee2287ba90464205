/* Programs that restrict themselves: with seccomp filters, limits, locked memory and namespaces. */
#include "restrictions.h"

#include <sys/resource.h>
#include <sys/time.h>

enum { MEBIBYTE = 1 << 20 };

static void run_true(void)
{
    pid_t child = fork();
    if (child == 0)
        CHECK(execl("/bin/true", "true", NULL) == 0);
    expect_exit(child, 0);
}

HANDLER(return_from_call)
{
    greg_t *registers = saved_registers(context);
    CHECK(info->si_code == SEGV_MAPERR && info->si_addr == FIXED);
    registers[REG_RIP] = *(greg_t *)registers[REG_RSP];
    registers[REG_RSP] += 8;
}

static void cannot_queue_signals(void)
{
    forbid(SYS_rt_tgsigqueueinfo, SECCOMP_RET_ERRNO | ENOSYS);
    handle(SIGSEGV, return_from_call, 0);
    ((void (*)(void))FIXED)();
    run_true();
}

static void killed_for_making_files(void)
{
    forbid(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
}

static void killed_for_making_files_and_execs(void)
{
    killed_for_making_files();
    run_true();
}

static void killed_for_remapping(void)
{
    forbid(SYS_mremap, SECCOMP_RET_KILL_PROCESS);
    run_true();
}

/* Says so, and waits for the end of its input. arguments[2] is the number of the forbidden call. */
static void filtered(void)
{
    char byte;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    forbid(strtoul(arguments[2], NULL, 10), SECCOMP_RET_KILL_PROCESS);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    CHECK(read(STDIN_FILENO, &byte, 1) == 0);
}

static void limit_space(rlim_t bytes)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
}

static bool can_map(size_t bytes)
{
    return mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static void roomy_address_space(void)
{
    limit_space(2048UL * MEBIBYTE);
    CHECK(can_map(100UL * MEBIBYTE) && !can_map(4096UL * MEBIBYTE));
    run_true();
}

static void tight_address_space(void)
{
    limit_space(50UL * MEBIBYTE);
    CHECK(can_map(30UL * MEBIBYTE) && !can_map(30UL * MEBIBYTE));
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static long resident_bytes(void)
{
    char text[128] = "";
    CHECK(read(open("/proc/self/statm", O_RDONLY), text, sizeof text - 1) > 0);
    return strtol(strchr(text, ' '), NULL, 10) * (long)PAGE;
}

static void locked_memory(void)
{
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 16 * PAGE) == 0);
    CHECK(pthread_setattr_default_np(&small) == 0 && mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    long before = resident_bytes();
    for (int i = 0; i < 10; i++)
        start_thread(sleep_for_ever, NULL);
    CHECK(resident_bytes() - before < 10L * MEBIBYTE);
}

/* The kernel drops the signal, so it interrupts nothing. */
static void first_in_its_namespace(void)
{
    CHECK(unshare(CLONE_NEWPID) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
        _exit(usleep(50000) != 0);
    }
    expect_exit(child, 0);
}

CASES(CASE(cannot_queue_signals), CASE(killed_for_making_files), CASE(killed_for_making_files_and_execs),
      CASE(killed_for_remapping), CASE(filtered), CASE(roomy_address_space), CASE(tight_address_space),
      CASE(locked_memory), CASE(first_in_its_namespace))

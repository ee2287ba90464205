/* Threads, children and execs, and what a process can see of itself. */
#include "check.h"

#include <dirent.h>
#include <sched.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

volatile int by_parent, by_child; /* The tests look for stores to these. */
static volatile sig_atomic_t handled;

HANDLER(count)
{
    handled++;
}

static void nothing(void)
{
}

static char **running_nothing(void)
{
    static char *words[] = {NULL, "nothing", NULL};
    words[0] = arguments[0];
    return words;
}

static void check_handler_survived(void)
{
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_sigaction == count);
    CHECK(raise(SIGUSR1) == 0 && handled == 1);
    by_parent = 1;
}

static void use_vfork(bool then_exec)
{
    char **command = running_nothing();
    handle(SIGUSR1, count, 0);
    pid_t child = vfork();
    if (child == 0) {
        by_child = 1;
        (void)signal(SIGUSR1, SIG_IGN);
        if (then_exec)
            execv(command[0], command);
        _exit(7);
    }
    CHECK(by_child == 1);
    expect_exit(child, then_exec ? 0 : 7);
    check_handler_survived();
}

static void vfork_then_exit(void)
{
    use_vfork(false);
}

static void vfork_then_exec(void)
{
    use_vfork(true);
}

static void spawn(void)
{
    pid_t child;
    handle(SIGUSR1, count, 0);
    CHECK(posix_spawn(&child, "/no/such/program", NULL, NULL, running_nothing(), environ) == ENOENT);
    CHECK(posix_spawn(&child, arguments[0], NULL, NULL, running_nothing(), environ) == 0);
    expect_exit(child, 0);
    check_handler_survived();
}

static void failed_exec(void)
{
    handle(SIGUSR1, count, 0);
    CHECK(execv("/no/such/program", arguments) == -1 && errno == ENOENT);
    CHECK(execv("/dev/null", arguments) == -1 && errno == EACCES);
    int junk = memfd_create("junk", 0);
    CHECK(write(junk, "no program", 10) == 10 && fexecve(junk, arguments, environ) == -1 && errno == ENOEXEC);
    check_handler_survived();
}

static void exec_by_descriptor(void)
{
    CHECK(fexecve(open(arguments[0], O_RDONLY | O_CLOEXEC), running_nothing(), environ) == 0);
}

/* Handlers are reset, but the mask, ignored signals and pending ones stay. */
static void signals_across_exec(void)
{
    struct sigaction action;
    if (!arguments[2]) {
        CHECK(signal(SIGUSR2, SIG_IGN) != SIG_ERR);
        handle(SIGUSR1, count, 0);
        change_mask(SIG_BLOCK, SIGUSR1);
        CHECK(raise(SIGUSR1) == 0 && execl(arguments[0], arguments[0], arguments[1], "again", NULL) == 0);
    }
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGUSR2, NULL, &action) == 0 && action.sa_handler == SIG_IGN);
    handle(SIGUSR1, count, 0);
    CHECK(handled == 0 && !is_blocked(SIGTERM));
    change_mask(SIG_UNBLOCK, SIGUSR1);
    CHECK(handled == 1);
}

static void *stay_busy(void *unused)
{
    while (sched_yield() == 0)
        free(malloc(100));
    return unused;
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void in_one_thread_of_many(void *(*function)(void *))
{
    start_thread(stay_busy, NULL);
    start_thread(sleep_for_ever, NULL);
    join(start_thread(function, NULL));
}

static void *store_as_child(void *unused)
{
    by_child = 1;
    return unused;
}

static void *do_fork(void *unused)
{
    pid_t child = fork();
    if (child == 0) {
        join(start_thread(store_as_child, NULL));
        _exit(7);
    }
    expect_exit(child, 7);
    by_parent = 1;
    CHECK(by_child == 0);
    return unused;
}

static void fork_from_thread(void)
{
    in_one_thread_of_many(do_fork);
}

static void *do_exec(void *unused)
{
    CHECK(execv(arguments[0], running_nothing()) == 0);
    return unused;
}

static void exec_from_thread(void)
{
    in_one_thread_of_many(do_exec);
}

/* What follows the main thread's exit is new code, and a new child. */
static void *outlive(void *main_thread)
{
    join((pthread_t)main_thread);
    do_fork(NULL);
    say("ok");
    return NULL;
}

static void main_thread_exits_first(void)
{
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(NULL);
}

static int cloned(void *unused)
{
    store_as_child(unused);
    return 7;
}

/* A process of its own that shares memory, and runs beside its parent. */
static void clone_sharing_memory(void)
{
    uint8_t *stack = map_fixed(16 * PAGE, READ_WRITE, MAP_PRIVATE);
    expect_exit(clone(cloned, stack + 16 * PAGE, CLONE_VM | SIGCHLD, NULL), 7);
    by_parent = 1;
    CHECK(by_child == 1);
}

static void stopped_and_continued_child(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(raise(SIGSTOP) + 7);
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && kill(child, SIGCONT) == 0);
    expect_exit(child, 7);
}

static void current_processor(void)
{
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        if (CPU_ISSET(cpu, &allowed))
            CHECK(sched_setaffinity(0, sizeof one, &one) == 0 && sched_getcpu() == cpu);
    }
}

/* Makes a system call whose six arguments are 0 and with a mark in the other registers. Returns 0 if all of
 * them and carry are as before, rcx is the return address and r11 the flags. */
uint64_t registers_changed_by(long number);
__asm__("registers_changed_by: mov %rdi, %rax\n"
        "   .irp name, rbx, rbp, r12, r13, r14, r15; push %\\name; mov $55, %\\name; .endr\n"
        "   .irp name, rdi, rsi, rdx, r10, r8, r9; mov $0, %\\name; .endr\n"
        "   stc; syscall\n"
        "1: pushfq; pop %rax; xor %rax, %r11; and $0xcd5, %r11; not %eax; and $1, %eax\n"
        "   sub $1b, %rcx\n"
        "   .irp name, rcx, r11, rdi, rsi, rdx, r10, r8, r9; or %\\name, %rax; .endr\n"
        "   .irp name, r15, r14, r13, r12, rbp, rbx; sub $55, %\\name; or %\\name, %rax; pop %\\name; .endr\n"
        "   ret\n");

static void system_calls_keep_registers(void)
{
    static const long harmless[] = {SYS_getpid,       SYS_mmap,          SYS_munmap, SYS_mprotect, SYS_mremap,
                                    SYS_brk,          SYS_execve,        SYS_clone3, SYS_rseq,     SYS_prctl,
                                    SYS_sigaltstack,  SYS_arch_prctl,    SYS_futex,  SYS_madvise,  9999,
                                    SYS_rt_sigaction, SYS_rt_sigprocmask};
    for (size_t i = 0; i < COUNT(harmless); i++)
        CHECK(registers_changed_by(harmless[i]) == 0);
    pid_t parent = getpid();
    CHECK(registers_changed_by(SYS_fork) == 0);
    if (getpid() != parent)
        _exit(0);
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static __thread volatile long own = 5;

static void *count_privately(void *step)
{
    for (int i = 0; i < 10000; i++)
        own += (long)step;
    CHECK(own == 5 + 10000 * (long)step);
    return NULL;
}

static void thread_local_storage(void)
{
    pthread_t first = start_thread(count_privately, (void *)1),
              second = start_thread(count_privately, (void *)2);
    count_privately((void *)3);
    join(first);
    join(second);
}

static int entries(const char *path)
{
    struct dirent **names;
    return scandir(path, &names, NULL, NULL) - 2;
}

static void sees_nothing_foreign(void)
{
    char exe[4096] = "";
    CHECK(entries("/proc/self/fd") == 4); /* The fourth is the listing's own. */
    CHECK(entries("/proc/self/task") == 1);
    CHECK(wait(NULL) == -1 && errno == ECHILD);
    CHECK(readlink("/proc/self/exe", exe, sizeof exe - 1) > 0 && strcmp(exe, arguments[0]) == 0);
    CHECK(strcmp((const char *)getauxval(AT_EXECFN), arguments[0]) == 0);
    char status[4096] = "";
    CHECK(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0);
    CHECK(strstr(status, "TracerPid:\t0\n") != NULL);
}

static void closes_every_descriptor(void)
{
    CHECK(close_range(3, ~0U, 0) == 0 && close(STDIN_FILENO) == 0);
    join(start_thread(do_fork, NULL));
    do_exec(NULL);
}

static void has_no_descriptor_to_spare(void)
{
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){4, 4}) == 0 && dup(STDIN_FILENO) == 3);
    join(start_thread(do_fork, NULL));
}

static void not_dumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    join(start_thread(do_fork, NULL));
    CHECK(prctl(PR_GET_DUMPABLE) == 0);
}

/* The inode of the last file that the process has mapped shared and writable, if that is `wanted` or 0. */
static unsigned long shared_inode(unsigned long wanted)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long found = 0;
    CHECK(maps);
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned long inode = strtoul(strchr(line, ':') + 3, NULL, 10);
        if (strstr(line, " rw-s ") && (!wanted || inode == wanted))
            found = inode;
    }
    CHECK(fclose(maps) == 0);
    return found;
}

static void *end_at_once(void *unused)
{
    return unused;
}

/* The kernel refuses new threads with EAGAIN while another thread of the process is in an exec. */
static void *start_threads_for_ever(void *unused)
{
    for (;;) {
        pthread_t thread;
        int error = pthread_create(&thread, NULL, end_at_once, unused);
        CHECK(error == 0 || error == EAGAIN);
        if (!error)
            join(thread);
    }
    return unused;
}

static void drops_privileges(void)
{
    unsigned long inode = shared_inode(0);
    pid_t child = fork();
    if (child == 0) {
        start_thread(sleep_for_ever, NULL);
        start_thread(start_threads_for_ever, NULL);
        CHECK(setresgid(65534, 65534, 65534) == 0 && setresuid(65534, 65534, 65534) == 0);
        CHECK(!inode || !shared_inode(inode));
        join(start_thread(store_as_child, NULL));
        CHECK(execl("/bin/true", "true", NULL) == 0);
    }
    expect_exit(child, 0);
    by_parent = 1;
}

static void reads_the_clock(void)
{
    struct timespec first, second;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &first) == 0 && clock_gettime(CLOCK_MONOTONIC, &second) == 0);
    CHECK(second.tv_sec >= first.tv_sec);
    CHECK(dprintf(STDERR_FILENO, "vdso %lx\n", getauxval(AT_SYSINFO_EHDR)) > 0);
}

CASES(CASE(nothing), CASE(vfork_then_exit), CASE(vfork_then_exec), CASE(spawn), CASE(failed_exec),
      CASE(exec_by_descriptor), CASE(signals_across_exec), CASE(fork_from_thread), CASE(exec_from_thread),
      CASE(main_thread_exits_first), CASE(clone_sharing_memory), CASE(stopped_and_continued_child),
      CASE(current_processor), CASE(system_calls_keep_registers), CASE(thread_local_storage),
      CASE(sees_nothing_foreign), CASE(closes_every_descriptor), CASE(has_no_descriptor_to_spare),
      CASE(not_dumpable), CASE(drops_privileges), CASE(reads_the_clock))

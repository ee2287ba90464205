/* Children that share their parent's signal handlers, or only its memory. */
#include "restrictions.h"

#include <sched.h>

enum { SHARING = CLONE_VM | CLONE_SIGHAND };

static volatile int ran;
static _Alignas(16) uint8_t stacks[2][1 << 16];

HANDLER(first)
{
    ran = 1;
}

HANDLER(second)
{
    ran = 2;
}

static void expect_handler(int number)
{
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0 && action.sa_sigaction == (number == 1 ? first : second));
    CHECK(tgkill(getpid(), gettid(), SIGUSR1) == 0 && ran == number);
    ran = 0;
}

static pid_t start(int (*function)(void *), int depth, int flags)
{
    return clone(function, stacks[depth] + sizeof *stacks, flags | SIGCHLD, NULL);
}

static int install_second(void *unused)
{
    expect_handler(1);
    handle(SIGUSR1, second, 0);
    return unused != NULL;
}

static void every_combination(void)
{
    for (int i = 0; i < 6; i++) {
        int flags = (int[]){0, CLONE_VM, SHARING}[i / 2] | (i % 2 ? CLONE_VFORK : 0);
        handle(SIGUSR1, first, 0);
        expect_exit(start(install_second, 0, flags), 0);
        expect_handler(flags & CLONE_SIGHAND ? 2 : 1);
    }
}

static void thread_that_is_waited_for(void)
{
    handle(SIGUSR1, first, 0);
    CHECK(start(install_second, 0, SHARING | CLONE_THREAD | CLONE_VFORK) > 0);
    expect_handler(2);
}

static int take_signal_once(void *unused)
{
    CHECK(kill(getpid(), SIGUSR1) == 0 && ran == 1);
    return unused != NULL;
}

static void reset_by_the_child(void)
{
    handle(SIGUSR1, first, (int)SA_RESETHAND);
    expect_exit(start(take_signal_once, 0, SHARING), 0);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
}

static atomic_bool middle_has_gone, grandchild_is_done;

static int outlive_parent(void *unused)
{
    while (!middle_has_gone)
        sched_yield();
    install_second(unused);
    expect_handler(2);
    grandchild_is_done = true;
    return 0;
}

static int start_grandchild(void *unused)
{
    return start(outlive_parent, 1, SHARING) < 0 || unused;
}

static void outlived_by_a_sharer(void)
{
    handle(SIGUSR1, first, 0);
    expect_exit(start(start_grandchild, 0, CLONE_VM | CLONE_VFORK), 0);
    for (middle_has_gone = true; !grandchild_is_done;)
        sched_yield();
    expect_handler(1);
}

static int run_true(void *unused)
{
    return execl("/bin/true", "true", unused, NULL);
}

static void kept_when_the_child_execs(void)
{
    handle(SIGUSR1, first, 0);
    expect_exit(start(run_true, 0, SHARING), 0);
    expect_handler(1);
}

static int leave_then_install(void *unused)
{
    go_native();
    return install_second(unused);
}

static void kept_when_going_native(void)
{
    handle(SIGUSR1, first, 0);
    expect_exit(start(leave_then_install, 0, SHARING | CLONE_VFORK), 0);
    expect_handler(2);
}

static int end_at_once(void *unused)
{
    _exit(unused != NULL);
}

static int count_mappings(void)
{
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int letter; (letter = fgetc(maps)) != EOF;)
        count += letter == '\n';
    CHECK(fclose(maps) == 0);
    return count;
}

static void ended_children_leave_no_mappings(void)
{
    int before = count_mappings();
    for (int i = 0; i < 150; i++)
        expect_exit(start(end_at_once, 0, SHARING), 0);
    CHECK(count_mappings() < before + 150);
}

static int requests[2], replies[2];

/* Making a child takes the runtime's lock. */
static void *reply(void *unused)
{
    char byte;
    CHECK(read(requests[0], &byte, 1) == 1);
    expect_exit(start(end_at_once, 1, 0), 0);
    CHECK(write(replies[1], &byte, 1) == 1);
    return unused;
}

static int ask(void *unused)
{
    char byte = 0;
    return write(requests[1], &byte, 1) != 1 || read(replies[0], &byte, 1) != 1 || unused;
}

static void other_threads_go_on_while_one_waits_for_a_copy(void)
{
    CHECK(pipe(requests) == 0 && pipe(replies) == 0);
    pthread_t thread = start_thread(reply, NULL);
    expect_exit(start(ask, 0, CLONE_VFORK), 0);
    join(thread);
}

CASES(CASE(ended_children_leave_no_mappings), CASE(other_threads_go_on_while_one_waits_for_a_copy),
      CASE(every_combination), CASE(thread_that_is_waited_for), CASE(reset_by_the_child),
      CASE(outlived_by_a_sharer), CASE(kept_when_the_child_execs), CASE(kept_when_going_native))

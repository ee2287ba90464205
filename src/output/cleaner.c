/* cleaner.c: when one of the usual signals ends furrow, furrow first waits for the cleaner. So the temporary
 * files are gone by the time that furrow has exited. */
#include "output/cleaner.h"

#include <errno.h>
#include <glib.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAUSE_NS = 1000000 };

static atomic_flag lock = ATOMIC_FLAG_INIT;
static _Atomic pid_t cleaner_pid;
static int socket_fd = -1;

int cleaner_run(void)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    char *path = NULL;
    for (size_t room = 0; getdelim(&path, &room, '\0', stdin) > 0 && !feof(stdin);)
        g_ptr_array_add(paths, g_strdup(path));
    free(path);
    for (guint i = 0; i < paths->len; i++)
        unlink(paths->pdata[i]);
    return EXIT_SUCCESS;
}

static void take_lock(void)
{
    while (atomic_flag_test_and_set(&lock))
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

void cleaner_lock(sigset_t *signal_mask)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, signal_mask);
    take_lock();
}

void cleaner_unlock(const sigset_t *signal_mask)
{
    atomic_flag_clear(&lock);
    pthread_sigmask(SIG_SETMASK, signal_mask, NULL);
}

void cleaner_finish(void)
{
    pid_t pid = atomic_exchange(&cleaner_pid, 0);
    if (!pid)
        return;
    shutdown(socket_fd, SHUT_WR);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
}

static void clean_and_die(int number)
{
    take_lock();
    cleaner_finish();
    (void)signal(number, SIG_DFL);
    (void)raise(number);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    struct sigaction action = {.sa_handler = clean_and_die}, old;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
    }
}

/* It inherits the lock's mask, so no signal but SIGKILL ends it. */
static void start_cleaner(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    pid_t pid = 0;
    char *const arguments[] = {"furrow", CLEANER_ARGUMENT, NULL};
    if (posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments, environ) == 0)
        cleaner_pid = pid;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    socket_fd = ends[0];
    catch_signals();
}

char *cleaner_new_name(const char *path)
{
    if (socket_fd < 0)
        start_cleaner();
    g_autofree char *folder = g_path_get_dirname(path);
    char *name = g_strdup_printf("%s/.furrow-%08x%08x", folder, g_random_int(), g_random_int());
    send(socket_fd, name, strlen(name) + 1, MSG_NOSIGNAL);
    return name;
}

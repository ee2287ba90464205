#include "record/watch/process_watch.h"

#include "record/os/procfs.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DESCRIBED = 5 };

struct process_watch {
    int epoll_fd;
    GMutex lock;
    GHashTable *processes; /* By number. */
    uint32_t last_number;
    bool killing;
};

struct watched_process {
    struct mailbox *mailbox;
    pid_t pid;
    int pidfd;
    char *name;
};

static void watched_process_free(void *pointer)
{
    struct watched_process *process = pointer;
    if (process->pidfd >= 0)
        close(process->pidfd);
    g_free(process->name);
    g_free(process);
}

struct process_watch *process_watch_new(int epoll_fd)
{
    struct process_watch *watch = g_new0(struct process_watch, 1);
    watch->epoll_fd = epoll_fd;
    g_mutex_init(&watch->lock);
    watch->processes = g_hash_table_new_full(NULL, NULL, NULL, watched_process_free);
    return watch;
}

void process_watch_free(struct process_watch *watch)
{
    g_assert(g_hash_table_size(watch->processes) == 0);
    g_hash_table_destroy(watch->processes);
    g_mutex_clear(&watch->lock);
    g_free(watch);
}

static void kill_watched(const struct watched_process *process)
{
    syscall(SYS_pidfd_send_signal, process->pidfd, SIGKILL, NULL, 0);
}

uint32_t process_watch_add(struct process_watch *watch, struct mailbox *mailbox, pid_t pid, const char *exe)
{
    struct watched_process *process = g_new(struct watched_process, 1);
    *process = (struct watched_process){mailbox, pid, (int)syscall(SYS_pidfd_open, pid, 0),
                                        g_path_get_basename(exe)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    uint32_t number = ++watch->last_number;
    g_hash_table_insert(watch->processes, GUINT_TO_POINTER(number), process);
    struct epoll_event death = {.events = EPOLLIN | EPOLLONESHOT, .data.u32 = number};
    if (process->pidfd < 0 || epoll_ctl(watch->epoll_fd, EPOLL_CTL_ADD, process->pidfd, &death) != 0)
        mailbox_post(mailbox, (struct mail){number, MAIL_DIED});
    if (watch->killing)
        kill_watched(process);
    return number;
}

void process_watch_remove(struct process_watch *watch, uint32_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    bool was_watched = g_hash_table_remove(watch->processes, GUINT_TO_POINTER(number));
    g_assert(was_watched);
}

int process_watch_exit_status(struct process_watch *watch, uint32_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    const struct watched_process *process = g_hash_table_lookup(watch->processes, GUINT_TO_POINTER(number));
    return process ? procfs_exit_status(process->pid, process->pidfd) : -1;
}

void process_watch_post(struct process_watch *watch, uint32_t number, enum mail_kind kind)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    const struct watched_process *process = g_hash_table_lookup(watch->processes, GUINT_TO_POINTER(number));
    if (process)
        mailbox_post(process->mailbox, (struct mail){number, kind});
}

void process_watch_wake_all(struct process_watch *watch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    GHashTableIter all;
    void *process;
    for (g_hash_table_iter_init(&all, watch->processes); g_hash_table_iter_next(&all, NULL, &process);)
        mailbox_wake(((struct watched_process *)process)->mailbox);
}

void process_watch_kill_all(struct process_watch *watch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    watch->killing = true;
    GHashTableIter all;
    void *process;
    for (g_hash_table_iter_init(&all, watch->processes); g_hash_table_iter_next(&all, NULL, &process);)
        kill_watched(process);
}

void process_watch_list(struct process_watch *watch, const struct mailbox *mailbox, GArray *pids)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    GHashTableIter all;
    void *process;
    g_hash_table_iter_init(&all, watch->processes);
    while (g_hash_table_iter_next(&all, NULL, &process))
        if (((struct watched_process *)process)->mailbox == mailbox)
            g_array_append_val(pids, ((struct watched_process *)process)->pid);
}

char *process_watch_describe(struct process_watch *watch)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&watch->lock);
    unsigned count = g_hash_table_size(watch->processes);
    if (count == 0)
        return NULL;
    GString *text = g_string_new(NULL);
    GHashTableIter all;
    void *pointer;
    g_hash_table_iter_init(&all, watch->processes);
    for (unsigned i = 0; i < MAX_DESCRIBED && g_hash_table_iter_next(&all, NULL, &pointer); i++) {
        const struct watched_process *process = pointer;
        g_string_append_printf(text, "%s%s (pid %d)", i ? ", " : "", process->name, process->pid);
    }
    if (count > MAX_DESCRIBED)
        g_string_append_printf(text, " and %u more", count - MAX_DESCRIBED);
    return g_string_free(text, false);
}

#include "record/server/recorder.h"

#include "record/code/retired_caches.h"
#include "record/code/space/modules.h"
#include "record/drain/drain.h"
#include "record/drain/live_sender.h"
#include "record/os/machine.h"
#include "record/os/procfs.h"
#include "record/programs/program_choice.h"
#include "record/server/family.h"
#include "record/watch/code_watch.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_DESCRIBED = 5 };

struct watch {
    struct family *family;
    pid_t pid;
    int pidfd;
    char *name;
};

static void watch_free(void *pointer)
{
    struct watch *watch = pointer;
    if (watch->pidfd >= 0)
        close(watch->pidfd);
    g_free(watch->name);
    g_free(watch);
}

void recorder_init(struct recorder *recorder, const struct record_options *options, struct writer *writer)
{
    *recorder = (struct recorder){.options = options,
                                  .writer = writer,
                                  .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .root_image = NO_IMAGE,
                                  .watches = g_hash_table_new_full(NULL, NULL, NULL, watch_free)};
    g_mutex_init(&recorder->lock);
    recorder->drain = drain_new(recorder);
    recorder->hooks = hooks_new(options, writer);
    recorder->modules = modules_new(writer, recorder->hooks);
    recorder->code_watch = code_watch_new(recorder);
    recorder->retired = retired_caches_new();
    recorder->choice = program_choice_new(options);
}

void recorder_clear(struct recorder *recorder)
{
    drain_free(recorder->drain);
    retired_caches_free(recorder->retired);
    code_watch_free(recorder->code_watch);
    modules_free(recorder->modules);
    hooks_free(recorder->hooks);
    program_choice_free(recorder->choice);
    g_hash_table_destroy(recorder->watches);
    close(recorder->epoll_fd);
}

void recorder_hold(struct recorder *recorder)
{
    recorder->holds++;
}

void recorder_let_go(struct recorder *recorder)
{
    int wake_fd = recorder->wake_fd;
    if (--recorder->holds == 0)
        eventfd_write(wake_fd, 1);
}

void recorder_wake(struct recorder *recorder)
{
    eventfd_write(recorder->wake_fd, 1);
}

void recorder_release(struct recorder *recorder)
{
    recorder->releasing = true;
    live_sender_stop_waiting(recorder->sender);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    GHashTableIter all;
    void *watch;
    g_hash_table_iter_init(&all, recorder->watches);
    while (g_hash_table_iter_next(&all, NULL, &watch))
        family_wake(((struct watch *)watch)->family);
}

static void kill_watched(const struct watch *watch)
{
    syscall(SYS_pidfd_send_signal, watch->pidfd, SIGKILL, NULL, 0);
}

void recorder_kill(struct recorder *recorder)
{
    live_sender_stop_waiting(recorder->sender);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    recorder->killing = true;
    GHashTableIter all;
    void *watch;
    g_hash_table_iter_init(&all, recorder->watches);
    while (g_hash_table_iter_next(&all, NULL, &watch))
        kill_watched(watch);
}

void recorder_warn(struct recorder *recorder, enum note_kind kind, uint32_t image, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    writer_add_any_note(recorder->writer, &(struct note){image, machine_ticks(), text, kind});
    recorder->options->listener.warning(text);
}

uint32_t recorder_watch(struct recorder *recorder, struct family *family, pid_t pid, const char *exe)
{
    struct watch *watch = g_new(struct watch, 1);
    *watch = (struct watch){family, pid, (int)syscall(SYS_pidfd_open, pid, 0), g_path_get_basename(exe)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    uint32_t number = ++recorder->watch_count;
    g_hash_table_insert(recorder->watches, GUINT_TO_POINTER(number), watch);
    struct epoll_event death = {.events = EPOLLIN | EPOLLONESHOT, .data.u32 = number};
    if (watch->pidfd < 0 || epoll_ctl(recorder->epoll_fd, EPOLL_CTL_ADD, watch->pidfd, &death) != 0)
        family_post(family, number, MAIL_DIED);
    if (recorder->killing)
        kill_watched(watch);
    return number;
}

int recorder_watched_status(struct recorder *recorder, uint32_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    const struct watch *watch = g_hash_table_lookup(recorder->watches, GUINT_TO_POINTER(number));
    return watch ? procfs_exit_status(watch->pid, watch->pidfd) : -1;
}

void recorder_unwatch(struct recorder *recorder, uint32_t number)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    g_hash_table_remove(recorder->watches, GUINT_TO_POINTER(number));
}

void recorder_post(struct recorder *recorder, uint32_t number, enum mail_kind kind)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    const struct watch *watch = g_hash_table_lookup(recorder->watches, GUINT_TO_POINTER(number));
    if (watch)
        family_post(watch->family, number, kind);
}

void recorder_list_watched(struct recorder *recorder, const struct family *family, GArray *pids)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    GHashTableIter all;
    void *watch;
    g_hash_table_iter_init(&all, recorder->watches);
    while (g_hash_table_iter_next(&all, NULL, &watch))
        if (((struct watch *)watch)->family == family)
            g_array_append_val(pids, ((struct watch *)watch)->pid);
}

char *recorder_describe_watched(struct recorder *recorder)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&recorder->lock);
    unsigned count = g_hash_table_size(recorder->watches);
    if (count == 0)
        return NULL;
    GString *text = g_string_new(NULL);
    GHashTableIter all;
    void *pointer;
    g_hash_table_iter_init(&all, recorder->watches);
    for (unsigned i = 0; i < MAX_DESCRIBED && g_hash_table_iter_next(&all, NULL, &pointer); i++) {
        const struct watch *watch = pointer;
        g_string_append_printf(text, "%s%s (pid %d)", i ? ", " : "", watch->name, watch->pid);
    }
    if (count > MAX_DESCRIBED)
        g_string_append_printf(text, " and %u more", count - MAX_DESCRIBED);
    return g_string_free(text, false);
}

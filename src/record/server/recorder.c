#include "record/server/recorder.h"

#include "record/code/retired_caches.h"
#include "record/code/space/modules.h"
#include "record/disk/cache_folder.h"
#include "record/drain/drain.h"
#include "record/programs/program_choice.h"
#include "record/programs/region_plan.h"
#include "record/watch/code_watch.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void recorder_init(struct recorder *recorder, const struct record_options *options,
                   const struct recording *recording, const struct process_follower *follower,
                   struct writer *writer, struct live_sender *sender)
{
    *recorder = (struct recorder){.options = options,
                                  .follower = follower,
                                  .sink = {.writer = writer, .listener = &options->listener},
                                  .sender = sender,
                                  .epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                                  .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                  .root_image = NO_IMAGE};
    recorder->folder = options->keeps_code ? cache_folder_new(recording) : NULL;
    recorder->plan = region_plan_new(options);
    recorder->choice = program_choice_new(options, recorder->plan);
    recorder->hooks = hooks_new(options, writer);
    recorder->modules = modules_new(writer, recorder->hooks, recorder->folder);
    recorder->retired = retired_caches_new();
    recorder->process_watch = process_watch_new(recorder->epoll_fd);
    recorder->code_watch = code_watch_new(recorder->process_watch);
    recorder->drain = drain_new(options, &recorder->sink, sender, recorder->wake_fd);
}

void recorder_finish(struct recorder *recorder)
{
    g_assert(recorder->holds == 0);
    drain_free(recorder->drain);
    modules_finish(recorder->modules);
}

void recorder_clear(struct recorder *recorder)
{
    /* A program whose code is not kept is large, and may never be recorded again. */
    if (retired_caches_store(recorder->retired))
        modules_store(recorder->modules);
    cache_folder_close(recorder->folder);
    code_watch_free(recorder->code_watch);
    process_watch_free(recorder->process_watch);
    retired_caches_free(recorder->retired);
    modules_free(recorder->modules);
    hooks_free(recorder->hooks);
    program_choice_free(recorder->choice);
    region_plan_free(recorder->plan);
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

void recorder_release(struct recorder *recorder)
{
    recorder->releasing = true;
    live_sender_stop_waiting(recorder->sender);
    process_watch_wake_all(recorder->process_watch);
}

void recorder_kill(struct recorder *recorder)
{
    recorder->killing = true;
    live_sender_stop_waiting(recorder->sender);
    process_watch_kill_all(recorder->process_watch);
}

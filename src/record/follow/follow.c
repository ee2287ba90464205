#include "record/follow/follow.h"

const struct process_follower ptrace_follower = {follow_exec, follow_move, follow_wake_blocked};

struct server_start {
    struct recorder *recorder;
    follow_function *take;
    void *context;
    sem_t answered;
};

static void *take_and_serve(void *argument)
{
    struct server_start *start = argument;
    struct recorder *recorder = start->recorder;
    struct family *family = start->take(recorder, start->context, &start->answered);
    if (family)
        family_serve(family);
    recorder_let_go(recorder);
    return NULL;
}

void follow_start(struct recorder *recorder, follow_function *take, void *context)
{
    struct server_start start = {.recorder = recorder, .take = take, .context = context};
    sem_init(&start.answered, 0, 0);
    recorder_hold(recorder);
    g_thread_unref(g_thread_new("server", take_and_serve, &start));
    while (sem_wait(&start.answered) != 0)
        continue;
}

#include "record/follow/follow.h"

struct follower {
    struct recorder *recorder;
    follow_taker *take;
    void *errand;
    sem_t answered;
};

static void *take_and_serve(void *argument)
{
    struct follower *follower = argument;
    struct recorder *recorder = follower->recorder;
    struct family *family = follower->take(recorder, follower->errand, &follower->answered);
    if (family)
        family_serve(family);
    recorder_let_go(recorder);
    return NULL;
}

void follow_start(struct recorder *recorder, follow_taker *take, void *errand)
{
    struct follower follower = {.recorder = recorder, .take = take, .errand = errand};
    sem_init(&follower.answered, 0, 0);
    recorder_hold(recorder);
    g_thread_unref(g_thread_new("server", take_and_serve, &follower));
    while (sem_wait(&follower.answered) != 0)
        continue;
}

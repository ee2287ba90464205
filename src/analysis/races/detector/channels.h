/* channels.h: the orders that the kernel makes: what is sent through a pipe, a socket or a signal happens
 * before it is received. A trace does not say which descriptors are the two ends of a pipe, so all channels
 * of a process count as one. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_CHANNELS_H
#define FURROW_ANALYSIS_RACES_DETECTOR_CHANNELS_H

#include "analysis/races/detector/threads.h"

struct channels {
    struct clock clock;
    GHashTable *files; /* The descriptors that are known to be no channels. */
};

/* A thread's system call. All zeros is none. */
struct channel_call {
    bool is_under_way;
    unsigned effects;
};

void channels_init(struct channels *channels);
void channels_clear(struct channels *channels);

void channels_begin_call(struct channels *channels, struct race_thread *thread, struct channel_call *pending,
                         const struct syscall_event *call);
void channels_end_call(struct channels *channels, struct race_thread *thread, struct channel_call *pending,
                       uint64_t result);
void channels_take_signal(struct channels *channels, struct race_thread *thread);

#endif

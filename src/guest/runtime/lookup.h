/* lookup.h: finds the translation of a thread's pc, in the branch table or by asking the supervisor. */
#ifndef FURROW_GUEST_RUNTIME_LOOKUP_H
#define FURROW_GUEST_RUNTIME_LOOKUP_H

#include "guest/runtime/core/thread.h"

struct code_target {
    uint64_t address; /* 0 if the thread has something else to do first, such as take a fault. */
    bool is_entry;    /* It expects to be reached through the branch table. */
};

/* `direct` says that a direct exit leads there, which the supervisor may then link. */
struct code_target lookup_code(struct guest_thread *thread, bool direct);
struct code_target lookup_behind_hooks(struct code_target code);

#endif

/* awaited.h: the calls whose returns hooks wait for.
 *
 * Every return in translated code compares the stack pointer with that of the innermost awaited call. So a
 * call ends where its frame does, through any recursion and tail calls. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_AWAITED_H
#define FURROW_GUEST_RUNTIME_WINDOWS_AWAITED_H

#include "guest/runtime/core/thread.h"

struct awaited_call {
    uint64_t slot, return_pc, arguments[2];
    uint32_t site;
    uint8_t kind, detail; /* Of the hook. */
};

/* At a function's first instruction. The first returns NULL if too many are awaited. */
struct awaited_call *awaited_add(struct guest_thread *thread, const struct hook *hook);
bool awaited_has(struct guest_thread *thread, const struct hook *hook);
void awaited_add_owner(struct guest_thread *thread,
                       uint64_t address); /* Of that byte, if it is on the stack. */

struct awaited_call *awaited_innermost(struct guest_thread *thread); /* Or NULL. */
void awaited_drop_innermost(struct guest_thread *thread);
bool awaited_in_allocator(struct guest_thread *thread);
void awaited_unwind(struct guest_thread *thread); /* Gives up the calls that the stack pointer has passed. */

/* These two serve the call stack of frames.h as well. */
void calls_unwind(struct guest_thread *thread); /* After the stack pointer has jumped. */
void calls_inherit(struct guest_thread *child, struct guest_thread *parent);

#endif

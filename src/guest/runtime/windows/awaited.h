/* awaited.h: the calls whose returns hooks wait for.
 *
 * Every return and indirect jump in translated code compares the stack pointer with that of the innermost
 * awaited call. So a call ends where its frame does, through any recursion and tail calls. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_AWAITED_H
#define FURROW_GUEST_RUNTIME_WINDOWS_AWAITED_H

#include "guest/runtime/core/thread.h"

/* The awaited calls of a stack that no thread is on, outermost first. */
struct kept_call {
    struct kept_call *next;
    struct awaited_call call;
};

/* At a function's first instruction. The first returns NULL if too many are awaited. */
struct awaited_call *awaited_add(struct guest_thread *thread, const struct hook *hook);
bool awaited_has(struct guest_thread *thread, const struct hook *hook);
void awaited_add_owner(struct guest_thread *thread,
                       uint64_t address); /* Of that byte, if it is on the stack. */

/* A call that is the only one awaited may be just noted; see THREAD_NOTED_CALL. The first is like
 * awaited_add, for a thread that goes straight back to translated code. Unless the next stop is that call's
 * return, it has to be taken over there. */
struct awaited_call *awaited_note(struct guest_thread *thread, const struct hook *hook);
void awaited_adopt_noted(struct guest_thread *thread);

static inline void awaited_drop_noted(struct guest_thread *thread)
{
    thread->noted_call.slot = thread->awaited_return = 0;
}

struct awaited_call *awaited_innermost(struct guest_thread *thread); /* Or NULL. */
uint64_t awaited_innermost_slot(struct guest_thread *thread);        /* Or 0. */
void awaited_drop_innermost(struct guest_thread *thread);
bool awaited_is_running(struct guest_thread *thread, const struct awaited_call *call);
bool awaited_in_allocator(struct guest_thread *thread);
void awaited_unwind(struct guest_thread *thread); /* Gives up the calls that the stack pointer has passed. */

/* An inlined copy of a function of --inside has no frame, so the return of its host is awaited instead. The
 * first is for any instruction of a copy, and the second for any other of a host. Each returns whether the
 * thread has thereby entered or left the function. */
bool awaited_enter_inlined(struct guest_thread *thread);
bool awaited_leave_inlined(struct guest_thread *thread);

/* A function that makes a call on another stack comes back through its frame pointer, where no thread stops.
 * So while nothing else is awaited, its return is. `slot` is where its return address lies, or 0. */
void awaited_set_way_back(struct guest_thread *thread, uint64_t slot);
uint64_t awaited_way_back(const struct guest_thread *thread);

/* A function of --inside may have a call made on another stack. The first keeps the thread inside there. The
 * second is for any switch from `sp`, and ends that if the call has returned. */
void awaited_begin_borrowing(struct guest_thread *thread);
void awaited_end_borrowing(struct guest_thread *thread, uint64_t sp);

/* A routine that switches stacks may return by a jump, which takes no frame off the ring. So the thread stops
 * when the innermost frame ends, either way. The second is for any such stop, and returns whether it serves
 * an awaited call or the way back too. */
void awaited_expect_landing(struct guest_thread *thread);
bool awaited_land(struct guest_thread *thread);

/* With the lock. The first takes all calls from the thread, and the second gives it those instead. */
struct kept_call *awaited_park(struct guest_thread *thread);
void awaited_resume(struct guest_thread *thread, struct kept_call *calls, uint64_t way_back);
void awaited_discard(struct kept_call *calls);

/* These serve the call stack of frames.h as well. */
void calls_unwind(struct guest_thread *thread); /* After the stack pointer has jumped. */
void calls_drop_below(struct guest_thread *thread, uint64_t address);
void calls_inherit(struct guest_thread *child, struct guest_thread *parent);

#endif

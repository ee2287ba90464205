/* switch.h: keeps the frames and the awaited calls of each stack, as threads switch between stacks and Go's
 * runtime moves them. It decides as the readers do, by stacks/parked. */
#ifndef FURROW_GUEST_RUNTIME_WINDOWS_SWITCH_H
#define FURROW_GUEST_RUNTIME_WINDOWS_SWITCH_H

#include "arch/stack_load.h"
#include "guest/runtime/core/thread.h"

/* Behind an instruction that has loaded the stack pointer. The old one is in `thread->noted`. */
void switch_after_load(struct guest_thread *thread, enum stack_load load);
/* Once a signal handler's context is in the registers. */
void switch_after_handler(struct guest_thread *thread);
/* Behind a return that stopped although no call is awaited. */
void switch_after_return(struct guest_thread *thread);

/* At the start of a function that makes a call for its caller on another stack. */
void switch_enter_borrower(struct guest_thread *thread, uint32_t code_bytes);

/* At the start of the functions of Go's runtime that begin and end a move. */
void switch_begin_move(struct guest_thread *thread);
void switch_end_move(struct guest_thread *thread);

#endif

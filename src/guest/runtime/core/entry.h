/* entry.h: the passages in entry.S between translated code, the runtime's C and the kernel. */
#ifndef FURROW_GUEST_RUNTIME_CORE_ENTRY_H
#define FURROW_GUEST_RUNTIME_CORE_ENTRY_H

#include "guest/runtime/core/thread.h"

extern uint8_t runtime_start[];

/* Into the runtime, and out again. */
void enter_stop(void);
void enter_miss(void);
void enter_stale(void);
void enter_return(void); /* In noted_return.S. */
void enter_table(void);
void enter_anew(void); /* Runs thread_run on an empty stack. */
noreturn void resume_translated(void);
noreturn void resume_natively(const struct registers *registers, const volatile uint64_t *signal_mask);
noreturn void return_from_signal(const struct kernel_ucontext *context);
void signal_entry(void); /* Leads to signal_arrive. */
void signal_restorer(void);
void signal_forwarder(void); /* Leads to native_route_signal. */
noreturn void unmap_and_exit(uint64_t address, uint64_t size, uint64_t status);
long clone_into(const struct registers *registers, struct guest_thread *child);

/* Accesses to the program's memory, whose faults the runtime's handler absorbs. The kernel must not be
 * blocking those faults, so these are called through signals/access.h. */
size_t try_copy(void *target, const void *source, size_t size); /* Returns how many bytes it could not. */
size_t try_copy_elements(void *target, const void *source, size_t count, unsigned element_bytes);
extern uint8_t try_copy_access[], try_copy_done[];
uint64_t try_load(uint64_t address); /* Or 0. */
extern uint8_t try_load_access[], try_load_done[];
/* Reads a byte in place of a fetch. It gives up if a signal is or becomes pending, and a fault is the
 * program's. */
void try_fetch(uint64_t address);
extern uint8_t try_fetch_access[], try_fetch_done[];

enum call_outcome { CALL_DONE, CALL_INTERRUPTED, CALL_NOT_STARTED };
struct call_result {
    long value;   /* After CALL_INTERRUPTED, the number of the call that goes on with it. */
    long outcome; /* enum call_outcome */
};
/* Makes the system call in `registers`, unless a signal is pending or the thread's `refuses_call` is set. */
struct call_result call_kernel(const struct registers *registers);
extern uint8_t call_kernel_test[], call_kernel_syscall[], call_kernel_refuse[];

/* Where the passages lead. Higher layers define these, and only entry.S calls them from below. */
struct guest_thread *boot_thread(uint32_t slot_index, int data_fd, int code_fd, uint32_t thread_count);
noreturn void thread_begin(struct guest_thread *thread);
noreturn void child_begin(struct guest_thread *thread, uint64_t stack_pointer);
noreturn void thread_run(struct guest_thread *thread);
/* Takes a stop, or what abi.h has for one. If it returns, translated code goes on at `resume`. */
void thread_stop(struct guest_thread *thread, const struct stop *stop);
void signal_arrive(int number, siginfo_t *info, struct kernel_ucontext *context);
uint64_t native_route_signal(int number, siginfo_t *info, struct kernel_ucontext *context);

#endif

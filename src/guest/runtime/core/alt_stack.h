/* alt_stack.h: the alternate signal stack, as the program has set it. The kernel has the runtime's own
 * instead. */
#ifndef FURROW_GUEST_RUNTIME_CORE_ALT_STACK_H
#define FURROW_GUEST_RUNTIME_CORE_ALT_STACK_H

#include "guest/runtime/core/thread.h"

struct kernel_stack alt_stack_get(const struct guest_thread *thread);
void alt_stack_put(struct guest_thread *thread, struct kernel_stack stack); /* Unchecked. */
long alt_stack_change(struct guest_thread *thread,
                      struct kernel_stack stack); /* By the rules of sigaltstack. */
bool alt_stack_holds(const struct guest_thread *thread, uint64_t stack_pointer);
/* Whether `address` lies deeper in the stack than `other`. The alternate stack counts as deeper than the
 * ordinary one, wherever it lies. */
bool stack_is_deeper(const struct guest_thread *thread, uint64_t address, uint64_t other);

#endif

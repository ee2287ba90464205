/* assertion.h: assertions that stay on. A failed one kills the process with SIGILL. Its message reaches the
 * user through the supervisor, or on standard error if the thread has none.
 *
 * Assert only what the runtime itself ensures. Never assert anything of the program's registers, of its
 * memory, or of the slot, which the program can write. */
#ifndef FURROW_GUEST_RUNTIME_CORE_ASSERTION_H
#define FURROW_GUEST_RUNTIME_CORE_ASSERTION_H

#include <stdnoreturn.h>

#define ASSERT(condition) (__builtin_expect(!(condition), 0) ? assertion_fail(__func__, #condition) : (void)0)

__attribute__((cold)) noreturn void assertion_fail(const char *function, const char *condition);

#endif

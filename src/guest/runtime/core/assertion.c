#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/memory.h"

#include <linux/futex.h>
#include <unistd.h>

/* Keeps the last byte free. */
static size_t append(char *message, size_t length, const char *text)
{
    while (*text && length < CODE_SAMPLE_BYTES - 1)
        message[length++] = *text++;
    return length;
}

static bool is_served(const struct guest_thread *thread)
{
    return thread && !thread->closed && !thread_slot(thread)->is_abandoned &&
           (control->server & FUTEX_TID_MASK);
}

noreturn void assertion_fail(const char *function, const char *condition)
{
    uint64_t all_signals = UINT64_MAX; /* No handler runs for the trap then. */
    LINUX(SYS_rt_sigprocmask, SIG_SETMASK, &all_signals, NULL, SIGNAL_SET_BYTES);
    struct guest_thread *thread = thread_find_self();
    bool tells_supervisor = is_served(thread);
    char message[CODE_SAMPLE_BYTES] = "";
    size_t length = append(message, 0, tells_supervisor ? "" : "furrow: ");
    length = append(message, append(message, length, "assertion failed in "), function);
    length = append(message, append(message, length, ": "), condition);
    if (tells_supervisor) {
        memcpy(thread_slot(thread)->sample, message, sizeof message);
        channel_set_exit_reason(thread, EXIT_REASON_ASSERTION, SIGILL);
    } else {
        message[length++] = '\n';
        LINUX(SYS_write, STDERR_FILENO, message, length);
    }
    __builtin_trap();
}

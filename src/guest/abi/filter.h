/* filter.h: works out whether a seccomp filter leaves the runtime the system calls that it makes for itself.
 * Both the runtime and the supervisor are built with this. */
#ifndef FURROW_GUEST_ABI_FILTER_H
#define FURROW_GUEST_ABI_FILTER_H

#include <linux/filter.h>
#include <stddef.h>

enum filter_verdict {
    FILTER_HARMLESS,
    FILTER_FORBIDS_INJECTION, /* Recording can go on, but cannot start, follow an exec or move the process. */
    FILTER_FORBIDS_RUNTIME,
};

enum filter_verdict filter_judge(const struct sock_filter *steps, size_t count);

#endif

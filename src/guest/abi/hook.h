/* hook.h: a hook makes translated code stop before one instruction, so that the runtime can log something or
 * open a region. The supervisor chooses hooks, the translator puts each behind a stop, and the runtime acts.
 */
#ifndef FURROW_GUEST_ABI_HOOK_H
#define FURROW_GUEST_ABI_HOOK_H

#include <stdint.h>

/* The hooks of one instruction run in this order. */
enum hook_kind {
    HOOK_TRIGGER,  /* `detail` is of enum trigger. */
    HOOK_RESOLVER, /* Of an indirect function, whose result is to get the hooks. */
    HOOK_CAPTURE,
    HOOK_PROBE, /* The low `bytes` of register `detail`. */
    HOOK_WATCH, /* The three markers have their name in rdi, and their values in rsi and rdx. */
    HOOK_EVENT,
    HOOK_VALUE,
    HOOK_SYNC, /* `detail` is the enum sync_call. */
    HOOK_HEAP, /* `detail` is the enum heap_function. */
};

/* What enables or disables recording: --inside, --start-at, --stop-at, and the two markers. */
enum trigger { TRIGGER_INSIDE = 1, TRIGGER_START = 2, TRIGGER_STOP = 4, TRIGGER_BEGIN = 8, TRIGGER_END = 16 };

/* Allocators that take the same arguments count as one. */
enum heap_function {
    HEAP_MALLOC,
    HEAP_CALLOC,
    HEAP_REALLOC,
    HEAP_REALLOCARRAY,
    HEAP_MEMALIGN,
    HEAP_POSIX_MEMALIGN,
    HEAP_VALLOC,
    HEAP_NEW,
    HEAP_FREE,
};

enum { MAX_HOOKS = 16, MAX_PASS_COUNTERS = 32768 };

struct __attribute__((packed)) hook {
    uint8_t kind, detail, bytes;
    uint8_t awaited;      /* The function's return stops too. */
    uint8_t when_ordered; /* It stops only once THREAD_ORDERED is set. */
    uint16_t counter; /* With a period above 1, counts the thread's passes; it stops as they reach that. */
    uint32_t period;
    uint32_t site;
};

#endif

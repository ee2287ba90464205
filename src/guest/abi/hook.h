/* hook.h: a hook makes translated code stop before one instruction, so that the runtime can log something or
 * open a region. The supervisor chooses hooks, the translator puts each behind a stop, and the runtime acts.
 */
#ifndef FURROW_GUEST_ABI_HOOK_H
#define FURROW_GUEST_ABI_HOOK_H

#include "model/event.h"

#include <stdbool.h>
#include <stdint.h>

/* The hooks of one instruction run in this order. */
enum hook_kind {
    HOOK_TRIGGER,    /* `detail` is of enum trigger. */
    HOOK_OTHER_STUB, /* The PLT stub of an ifunc that was not named, but may lead to code with hooks. */
    HOOK_RESOLVER,   /* Of an indirect function, whose result is to get the hooks. */
    HOOK_CAPTURE,
    HOOK_PROBE,   /* The low `bytes` of its `source`. */
    HOOK_INLINED, /* A step in a capture or probe of an inlined copy: see enum hook_variant. */
    HOOK_WATCH,   /* The three markers have their name in rdi, and their values in rsi and rdx. */
    HOOK_EVENT,
    HOOK_VALUE,
    HOOK_SYNC,       /* `detail` is the enum sync_call. */
    HOOK_HEAP,       /* `detail` is the enum heap_function. `site` is 1 if the allocator is mimalloc. */
    HOOK_MOVE_BEGIN, /* Go's runtime starts to copy a goroutine's stack. */
    HOOK_MOVE_END,   /* It frees a stack, which may be that one. */
    HOOK_BORROWER,   /* A function of `site` bytes that makes a call for its caller on another stack. */
};

/* What enables or disables recording: --inside, --start-at, --stop-at, and the two markers. */
enum trigger {
    TRIGGER_INSIDE = 1,
    TRIGGER_START = 2,
    TRIGGER_STOP = 4,
    TRIGGER_BEGIN = 8,
    TRIGGER_END = 16,
    TRIGGER_INLINED = 32,   /* Control may have come into an inlined copy of a function of --inside. */
    TRIGGER_HOST = 64,      /* It may have come out of one, into the function around it. */
    TRIGGER_BORROWED = 128, /* Of an awaited call: a function of --inside has borrowed this stack. */
    PROCESS_TRIGGERS = TRIGGER_START | TRIGGER_STOP | TRIGGER_BEGIN | TRIGGER_END,
};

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
    HEAP_RESIZE, /* jemalloc's xallocx. */
    HEAP_STRDUP, /* The size is that of the string which it returns. */
    HEAP_FREE,
    /* These act on one of mimalloc's heaps. */
    HEAP_CREATE,
    HEAP_SET_DEFAULT,
    HEAP_DELETE,  /* Its blocks live on. */
    HEAP_DESTROY, /* They are freed. */
};

/* Of a function that allocates. */
static inline enum allocator heap_allocator(enum heap_function function)
{
    static const uint8_t allocators[] = {
        [HEAP_MALLOC] = ALLOCATOR_MALLOC,    [HEAP_CALLOC] = ALLOCATOR_CALLOC,
        [HEAP_REALLOC] = ALLOCATOR_REALLOC,  [HEAP_REALLOCARRAY] = ALLOCATOR_REALLOC,
        [HEAP_MEMALIGN] = ALLOCATOR_ALIGNED, [HEAP_POSIX_MEMALIGN] = ALLOCATOR_ALIGNED,
        [HEAP_VALLOC] = ALLOCATOR_ALIGNED,   [HEAP_NEW] = ALLOCATOR_NEW,
        [HEAP_RESIZE] = ALLOCATOR_REALLOC,   [HEAP_STRDUP] = ALLOCATOR_MALLOC,
    };
    return allocators[function];
}

enum hook_variant {
    HOOK_IS_SHARED = 1, /* Of a trigger, capture or probe: other ifuncs may lead to its function too. */
    /* For HOOK_INLINED, a lower number fetches that argument: the low `bytes` of register `detail` plus the
     * signed `site`. Then comes one of these two. */
    INLINED_CALL = 6, /* `detail` has a bit for each argument that is unknown. */
    INLINED_PROBE,    /* The low `bytes` of argument `detail`. */
};

enum { ARGUMENT_BASE_ZERO = 16, ARGUMENT_BASE_PC }; /* In place of a register. */

enum { MAX_HOOKS = 16, MAX_PASS_COUNTERS = 32768 };

enum probe_form {
    PROBE_REGISTER, /* The hook's `detail` is the number of a general register, */
    PROBE_VECTOR,   /* of a vector register, */
    PROBE_MEMORY,   /* or of the base of an address. */
};

struct __attribute__((packed)) probe_source {
    uint8_t form;
    uint8_t index, scale; /* A scale of 0 leaves the index out. */
    int32_t displacement;
};

enum { SSE_VECTOR_BYTES = 16, MAX_PROBE_BYTES = 64 };

/* A probe has a site for each word of its value. For memory one more follows, for the addresses that could
 * not be read. */
static inline unsigned probe_word_count(unsigned bytes)
{
    return bytes <= sizeof(uint64_t) ? 1 : bytes / sizeof(uint64_t);
}

static inline bool vector_needs_avx512(unsigned number, unsigned bytes)
{
    enum { AVX_REGISTERS = 16 };
    return number >= AVX_REGISTERS || bytes == MAX_PROBE_BYTES;
}

struct __attribute__((packed)) hook {
    uint8_t kind, detail, bytes, variant;
    uint8_t awaited;      /* The function's return stops too. */
    uint8_t when_ordered; /* It stops only once THREAD_ORDERED is set. */
    uint16_t counter; /* With a period above 1, counts the thread's passes; it stops as they reach that. */
    uint32_t period;
    uint32_t site;
    struct probe_source source;
};

#endif

/* log.h: the raw log that a traced thread writes and the chunk encoder reads. It never reaches the file.
 *
 * A log is a run of records. A record is a 32-bit header and then 64-bit values, unaligned:
 *
 *     block   id << 8 | exit << 4 | number of values      id >= LOG_FIRST_BLOCK
 *     event   type << 8 | number of values                type < LOG_FIRST_BLOCK
 *
 * A block record says that a block ran from its start to that exit, and holds one value for each OP_LOAD on
 * the way. With LOG_EXIT_CUT the block stopped between exits: one more value follows the loaded ones, the
 * number of instructions that ran (at least 1).
 *
 * Each buffer starts with EVENT_STATE. It ends with an event too, unless its thread was killed.
 * The guest runtime includes this file, so it needs no C library. */
#ifndef FURROW_MODEL_LOG_H
#define FURROW_MODEL_LOG_H

#include <stdint.h>

enum {
    LOG_HEADER_BYTES = 4,
    LOG_VALUE_BYTES = 8,
    LOG_FIRST_BLOCK = 64,
    LOG_BLOCK_LIMIT = 1 << 24,
    LOG_EXIT_CUT = 15,
    LOG_MAX_BYTES = 8 << 20, /* Of one buffer, and so of one chunk's records. */
    LOG_READ_SLACK = 256,    /* The encoder may read, and ignores, this much past a buffer's end. */
    EVENT_MAX_VALUES = 15,
};

/* An event lies between two instructions. Its first value is the time stamp counter, or 0 if it is undated;
 * the rest are listed. Only the first six types are always dated: a process with one thread spares itself the
 * others' stamps. Readers pass on types that they do not know, and ignore values past those that they know.
 */
enum event_type {
    EVENT_TIME = 1,           /* 1 if the thread has lost its processor since the dated event before. */
    EVENT_STATE = 2,          /* rsp, fs base, gs base: sets these recipe registers. */
    EVENT_SYSCALL = 3,        /* Number, six arguments. Follows the system call instruction. */
    EVENT_SYSCALL_RESULT = 4, /* Result. Absent if the call never returned, or was restarted. */
    EVENT_SIGNAL = 5,         /* Number, si_code, fault address or 0, interrupted pc, handler (0: fatal). */
    EVENT_SIGNAL_RETURN = 6,  /* The pc at which the thread goes on. */

    /* Window, enum phase. At each edge, and again at the start of each buffer within a window. Unless one
     * phase of a window leads straight into the next, EVENT_STATE and the call stack follow each that opens
     * one. */
    EVENT_WINDOW = 7,
    /* Depth, then up to FRAMES_AN_EVENT pairs, outermost first: where a return address lies, and that
     * address. The call stack is cut to `depth` frames, and these are pushed. A trace with gaps states the
     * whole stack at the start of each window and chunk, and before each allocation in a gap. */
    EVENT_FRAMES = 8,
    /* A thread or process is about to be made. Its serial, as in `struct thread_start`; the clone flags. */
    EVENT_SPAWN = 9,

    /* These three are in full traces only, and there also in the gaps. What an allocator does on its own
     * behalf, such as malloc's mmap, is left out. */
    EVENT_ALLOCATE = 10, /* Address, size, enum allocator, the pc that the allocator has just returned to. */
    EVENT_RELEASE = 11,  /* Address; size of an unmapped range, or 0 for a heap block. Precedes the call. */
    EVENT_WATCH = 12,    /* Site, address, size. */

    EVENT_VALUE = 13, /* Site, value. */
    /* Site, six arguments. Precedes the function's first instruction. One more value, 1, says that the call
     * lay in a gap or was cut out of the trace, and is restated only for the ranges that it may name. */
    EVENT_CALL = 14,
    EVENT_RETURN = 15, /* Site, result. Follows the return; absent after a longjmp or an exception. */

    /* In full traces only; see sync_calls.h. They are placed like the two above. */
    EVENT_SYNC = 16,        /* enum sync_call, four arguments. */
    EVENT_SYNC_RETURN = 17, /* enum sync_call, result, the first two arguments. */

    EVENT_SIGNAL_STACK =
        18, /* Address, size or 0: what sigaltstack set. In full traces, and their gaps too. */

    /* Address, size: what the system call before it wrote behind pointers; see kernel_writes.h. It follows
     * the result, in full traces only. */
    EVENT_KERNEL_WRITE = 20,

    EVENT_VOID = 63, /* Withdrawn: the encoder drops it. */
};

enum { FRAMES_AN_EVENT = 6 };

/* These index the values after the time stamp. A state that ends a frame says that nothing below rsp lives,
 * not even in the red zone. */
enum { CALL_IS_RESTATED = 7, STATE_ENDS_FRAME = 3, TIME_AFTER_PREEMPTION = 0 };

/* Among the flags of EVENT_SPAWN. */
enum { SPAWN_SHARES_MEMORY = 0x100, SPAWN_THREAD = 0x10000 };

enum phase { PHASE_GAP, PHASE_WARMUP, PHASE_RUN };

enum allocator {
    ALLOCATOR_MALLOC,
    ALLOCATOR_CALLOC,
    ALLOCATOR_REALLOC, /* The old block was released as the call began. */
    ALLOCATOR_ALIGNED,
    ALLOCATOR_NEW, /* Only where it does not merely call malloc. */
    ALLOCATOR_MMAP,
    ALLOCATOR_STACK,  /* mmap with MAP_STACK or MAP_GROWSDOWN. */
    ALLOCATOR_UNDONE, /* A realloc failed: the block that this thread released last lives on. No size. */
    ALLOCATORS,
};

static inline uint32_t log_block_header(uint32_t id, uint32_t exit, uint32_t value_count)
{
    return id << 8 | exit << 4 | value_count;
}

static inline uint32_t log_event_header(enum event_type type, uint32_t value_count)
{
    return (uint32_t)type << 8 | value_count;
}

#endif

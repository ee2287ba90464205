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
#ifndef FURROW_TRACE_LOG_H
#define FURROW_TRACE_LOG_H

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

/* An event lies between two instructions. Its first value is the time stamp counter; the rest are listed.
 * Readers pass on types that they do not know, and ignore values past those that they know. */
enum event_type {
    EVENT_TIME = 1,
    EVENT_STATE = 2,          /* rsp, fs base, gs base: sets these recipe registers. */
    EVENT_SYSCALL = 3,        /* Number, six arguments. Follows the system call instruction. */
    EVENT_SYSCALL_RESULT = 4, /* Result. Absent if the call never returned, or was restarted. */
    EVENT_SIGNAL = 5,         /* Number, si_code, fault address or 0, interrupted pc, handler (0: fatal). */
    EVENT_SIGNAL_RETURN = 6,  /* The pc at which the thread goes on. */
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

/* system_call.h: the terms in which every architecture describes its system calls. The guest runtime includes
 * this file, so it needs no C library. */
#ifndef FURROW_ARCH_SYSTEM_CALL_H
#define FURROW_ARCH_SYSTEM_CALL_H

#include "model/event.h"

#include <stdbool.h>

struct system_call {
    uint64_t number, arguments[EVENT_ARGUMENTS], result;
};

/* The name is held in place: a table of pointers would have to be relocated at every start. */
struct syscall_name {
    char name[27];
    uint8_t argument_count;
};

enum syscall_effect {
    SYSCALL_ENDS_THREAD = 1 << 0,
    SYSCALL_ENDS_PROCESS = 1 << 1,
    /* Data or a wake-up goes out or comes in, through a pipe, a socket, a queue or a signal. */
    SYSCALL_SENDS = 1 << 2,
    SYSCALL_RECEIVES = 1 << 3,
    SYSCALL_ON_DESCRIPTOR = 1 << 4, /* The two above hold only if its first argument is not a plain file. */
    SYSCALL_OPENS = 1 << 5,         /* Its result is the descriptor of a file that it found by name. */
    SYSCALL_CLOSES = 1 << 6,        /* Its first argument. */
    SYSCALL_GETS_SEGMENT =
        1 << 7, /* Its result is the id of a System V segment; its second argument, a size. */
};

struct write_listener {
    void (*take)(void *context, uint64_t address, uint64_t size); /* No range is empty. */
    void *context;
};

/* The error number in a system call's result; 0 if the call succeeded. */
static inline int system_call_error(uint64_t result)
{
    enum { LAST_ERROR = 4095 };
    return -result <= LAST_ERROR ? (int)-result : 0;
}

#endif

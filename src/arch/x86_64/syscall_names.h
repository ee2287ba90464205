/* syscall_names.h: how the system calls of Linux on x86-64 are shown. */
#ifndef FURROW_ARCH_X86_64_SYSCALL_NAMES_H
#define FURROW_ARCH_X86_64_SYSCALL_NAMES_H

#include <stdint.h>

/* The name is held in place: a table of pointers would have to be relocated at every start. */
struct syscall_name {
    char name[27];
    uint8_t argument_count;
};

const struct syscall_name *syscall_name_of(uint64_t number); /* NULL if it is not known. */

#endif

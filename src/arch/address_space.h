/* address_space.h: the facts about a program's memory that the hot loops of readers need as constants. They
 * must hold for every architecture. The guest runtime is built with this file too, so it needs no C library.
 */
#ifndef FURROW_ARCH_ADDRESS_SPACE_H
#define FURROW_ARCH_ADDRESS_SPACE_H

#include <stdint.h>

enum {
    PROGRAM_ADDRESS_BITS = 47, /* A program's addresses have no more. */
    KERNEL_PAGE_BYTES = 4096,  /* The unit in which the kernel maps memory. */
    RETURN_ADDRESS_BYTES = 8,  /* What a call pushes. */
};

static inline uint64_t round_down_to_page(uint64_t address)
{
    return address & -(uint64_t)KERNEL_PAGE_BYTES;
}

/* Past the last page, this wraps to 0. */
static inline uint64_t round_up_to_page(uint64_t address)
{
    return round_down_to_page(address + KERNEL_PAGE_BYTES - 1);
}

#endif

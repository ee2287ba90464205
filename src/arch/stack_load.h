/* stack_load.h: the ways in which an instruction gives the stack pointer a value that is not relative to it
 * or to the frame pointer. Each later one is likelier to change stacks. */
#ifndef FURROW_ARCH_STACK_LOAD_H
#define FURROW_ARCH_STACK_LOAD_H

enum stack_load {
    STACK_LOAD_NONE,
    STACK_LOAD_COMPUTED, /* The value may have been worked out from the stack pointer, as for alloca. */
    STACK_LOAD_JUMP,     /* The frame pointer is replaced too, as by longjmp. */
    STACK_LOAD_CONTEXT, /* The value comes from a saved context, or a context is read from where it points. */
};

enum { STACK_LOAD_HISTORY_BYTES = 96 }; /* Of the code before a load that may tell where its value is from. */

#endif

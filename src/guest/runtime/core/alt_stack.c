#include "guest/runtime/core/alt_stack.h"

enum { KERNEL_MINSIGSTKSZ = 2048 };

THREAD_STATE(alt_stack_of, kernel_stack, alt_stack)

struct kernel_stack alt_stack_get(const struct guest_thread *thread)
{
    return *alt_stack_of(thread);
}

void alt_stack_put(struct guest_thread *thread, struct kernel_stack stack)
{
    *alt_stack_of(thread) = stack;
}

bool alt_stack_holds(const struct guest_thread *thread, uint64_t stack_pointer)
{
    const struct kernel_stack *stack = alt_stack_of(thread);
    return !(stack->flags & KERNEL_SS_AUTODISARM) && stack_pointer > stack->start &&
           stack_pointer - stack->start <= stack->size;
}

long alt_stack_change(struct guest_thread *thread, struct kernel_stack stack)
{
    uint32_t mode = stack.flags & ~KERNEL_SS_AUTODISARM;
    if (alt_stack_holds(thread, thread->registers.general[REGISTER_RSP]))
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode == SS_DISABLE)
        stack.start = stack.size = 0;
    else if (stack.size < KERNEL_MINSIGSTKSZ)
        return -ENOMEM;
    alt_stack_put(thread, stack);
    return 0;
}

bool stack_is_deeper(const struct guest_thread *thread, uint64_t address, uint64_t other)
{
    if (!alt_stack_of(thread)->size)
        return address < other;
    bool on_alt_stack = alt_stack_holds(thread, address);
    return on_alt_stack == alt_stack_holds(thread, other) ? address < other : on_alt_stack;
}

/* frames.c: the call stack, for traces with gaps, whose readers cannot follow it from the calls and returns.
 *
 * Translated code pushes on a ring at each call, and pops at each return. After a longjmp or the like, the
 * runtime takes off the frames that the stack pointer has passed. */
#include "guest/runtime/runtime.h"

static struct shadow_frame *frame_at(struct thread *thread, uint16_t depth)
{
    return &thread_extras(thread)->frames[depth / FRAME_DEPTH_STEP];
}

/* The signal stack counts as deeper than the ordinary one, wherever it lies. */
bool frame_is_gone(const struct thread *thread, uint64_t slot, uint64_t stack_pointer)
{
    if (!thread->signal_stack.size)
        return slot < stack_pointer;
    bool on_signal_stack = signal_stack_holds(thread, slot);
    return on_signal_stack == signal_stack_holds(thread, stack_pointer) ? slot < stack_pointer
                                                                        : on_signal_stack;
}

/* The unwinder of exceptions stops at the slot itself, where it has put the handler's address. */
bool frame_is_unwound(const struct thread *thread, uint64_t slot, uint64_t return_pc)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP];
    return frame_is_gone(thread, slot, stack_pointer) ||
           (slot == stack_pointer && peek_guest(slot) != return_pc);
}

void frames_push(struct thread *thread, uint64_t slot, uint64_t return_pc)
{
    if (!config.keeps_frames)
        return;
    *frame_at(thread, (uint16_t)thread->depth) = (struct shadow_frame){slot, return_pc};
    thread->depth = (uint16_t)(thread->depth + FRAME_DEPTH_STEP);
}

void frames_unwind(struct thread *thread)
{
    for (unsigned i = 0; config.keeps_frames && i < MAX_FRAMES; i++) {
        uint16_t below = (uint16_t)(thread->depth - FRAME_DEPTH_STEP);
        uint64_t slot = frame_at(thread, below)->slot;
        if (!slot || !frame_is_unwound(thread, slot, frame_at(thread, below)->return_pc))
            return;
        thread->depth = below;
    }
}

const struct shadow_frame *frames_find_owner(struct thread *thread, uint64_t address)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP];
    if (frame_is_gone(thread, address, stack_pointer - RED_ZONE_BYTES))
        return NULL;
    for (unsigned i = 1; i <= MAX_FRAMES; i++) {
        const struct shadow_frame *frame = frame_at(thread, (uint16_t)(thread->depth - i * FRAME_DEPTH_STEP));
        if (!frame->slot)
            break;
        if (!frame_is_gone(thread, frame->slot, address) &&
            !frame_is_gone(thread, frame->slot, stack_pointer))
            return frame;
    }
    return NULL;
}

/* The depths of the frames that are still on the stack, innermost first. vfork takes its return address off
 * the stack for a moment. */
static unsigned list_frames(struct thread *thread, uint16_t *depths)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP] - sizeof(uint64_t);
    unsigned count = 0;
    for (unsigned i = 1; i <= MAX_FRAMES; i++) {
        uint16_t depth = (uint16_t)(thread->depth - i * FRAME_DEPTH_STEP);
        uint64_t slot = frame_at(thread, depth)->slot;
        if (!slot)
            break;
        if (!frame_is_gone(thread, slot, stack_pointer)) {
            depths[count++] = depth;
            stack_pointer = slot + sizeof slot;
        }
    }
    return count;
}

void frames_log(struct thread *thread)
{
    uint16_t depths[MAX_FRAMES];
    unsigned count = list_frames(thread, depths), done = 0;
    do {
        uint64_t values[1 + 2 * FRAMES_AN_EVENT];
        unsigned used = 0;
        values[used++] = done;
        for (; done < count && used < sizeof values / sizeof *values; done++) {
            const struct shadow_frame *frame = frame_at(thread, depths[count - 1 - done]);
            values[used++] = frame->slot;
            values[used++] = frame->return_pc;
        }
        log_undated(thread, EVENT_FRAMES, values, used);
    } while (done < count);
}

void frames_inherit(struct thread *child, struct thread *parent)
{
    uint16_t depths[MAX_FRAMES];
    for (unsigned count = config.keeps_frames ? list_frames(parent, depths) : 0; count-- > 0;) {
        const struct shadow_frame *frame = frame_at(parent, depths[count]);
        frames_push(child, frame->slot, frame->return_pc);
    }
}

#include "guest/runtime/log/frames.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/log/log.h"

static struct shadow_frame *frame_at(struct guest_thread *thread, uint16_t depth)
{
    return &thread_arrays(thread)->frames[depth / FRAME_DEPTH_STEP];
}

void frames_push(struct guest_thread *thread, uint64_t slot, uint64_t return_pc)
{
    if (!config.keeps_frames)
        return;
    *frame_at(thread, (uint16_t)thread->depth) = (struct shadow_frame){slot, return_pc};
    thread->depth = (uint16_t)(thread->depth + FRAME_DEPTH_STEP);
}

void frames_pop(struct guest_thread *thread)
{
    thread->depth = (uint16_t)(thread->depth - FRAME_DEPTH_STEP);
}

const struct shadow_frame *frames_innermost(struct guest_thread *thread)
{
    const struct shadow_frame *frame = frame_at(thread, (uint16_t)(thread->depth - FRAME_DEPTH_STEP));
    return config.keeps_frames && frame->slot ? frame : NULL;
}

const struct shadow_frame *frames_find_owner(struct guest_thread *thread, uint64_t address)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP];
    if (stack_is_deeper(thread, address, stack_pointer - RED_ZONE_BYTES))
        return NULL;
    for (unsigned i = 1; i <= MAX_FRAMES; i++) {
        const struct shadow_frame *frame = frame_at(thread, (uint16_t)(thread->depth - i * FRAME_DEPTH_STEP));
        if (!frame->slot)
            break;
        if (!stack_is_deeper(thread, frame->slot, address) &&
            !stack_is_deeper(thread, frame->slot, stack_pointer))
            return frame;
    }
    return NULL;
}

/* The depths of the frames that are still on the stack, innermost first. vfork takes its return address off
 * the stack for a moment. */
static unsigned list_frames(struct guest_thread *thread, uint16_t *depths)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP] - sizeof(uint64_t);
    unsigned count = 0;
    for (unsigned i = 1; i <= MAX_FRAMES; i++) {
        uint16_t depth = (uint16_t)(thread->depth - i * FRAME_DEPTH_STEP);
        uint64_t slot = frame_at(thread, depth)->slot;
        if (!slot)
            break;
        if (!stack_is_deeper(thread, slot, stack_pointer)) {
            depths[count++] = depth;
            stack_pointer = slot + sizeof slot;
        }
    }
    return count;
}

void frames_log(struct guest_thread *thread)
{
    uint16_t depths[MAX_FRAMES];
    unsigned count = list_frames(thread, depths), done = 0;
    do {
        struct frames_event event;
        unsigned used = 0;
        for (event.depth = done; done < count && used < FRAMES_AN_EVENT; done++) {
            const struct shadow_frame *frame = frame_at(thread, depths[count - 1 - done]);
            event.pushed[used++] = (struct return_slot){.slot = frame->slot, .pc = frame->return_pc};
        }
        log_undated(thread, EVENT_FRAMES, &event,
                    offsetof(struct frames_event, pushed) + used * sizeof *event.pushed);
    } while (done < count);
}

void frames_inherit(struct guest_thread *child, struct guest_thread *parent)
{
    uint16_t depths[MAX_FRAMES];
    for (unsigned count = config.keeps_frames ? list_frames(parent, depths) : 0; count-- > 0;) {
        const struct shadow_frame *frame = frame_at(parent, depths[count]);
        frames_push(child, frame->slot, frame->return_pc);
    }
}

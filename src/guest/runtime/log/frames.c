#include "guest/runtime/log/frames.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/core/pool.h"
#include "guest/runtime/log/log.h"

/* The list below the ring. The ring's depth starts at 0, and its places from `floor` down are empty. */
struct frames_state {
    struct kept_frame *owned, *top; /* Those before `top` have returned. */
    uint32_t returns;               /* That have taken `floor` down. */
    uint16_t floor;
    const struct kept_frame *lender; /* Or NULL. */
    struct shadow_frame border;      /* Between its frames and this stack's, as EVENT_FRAMES has it. */
};
THREAD_STATE(frames_of, frames_state, frames)

struct listed_frames {
    const struct shadow_frame *frames[MAX_FRAMES];
};
THREAD_ARRAY(listed_of, listed_frames, listed_frames)

/* Goes through the ring and then the list, innermost first. It meets frames that were left by a jump too. */
struct frame_walk {
    struct guest_thread *thread;
    unsigned ring_left;
    uint16_t depth;
    struct kept_frame *kept;
};

static struct pool kept_frames;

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

static struct frame_walk start_walk(struct guest_thread *thread)
{
    return (struct frame_walk){thread, config.keeps_frames ? MAX_FRAMES : 0, (uint16_t)thread->depth, NULL};
}

/* Each return from an empty ring has ended a frame of the list. */
static void lower_floor(struct frames_state *state, uint16_t depth)
{
    for (; state->floor != depth; state->floor -= FRAME_DEPTH_STEP) {
        state->top = state->top ? state->top->below : NULL;
        state->returns += state->returns < MAX_FRAMES;
    }
}

static const struct shadow_frame *next_in_ring(struct frame_walk *walk)
{
    if (!walk->ring_left)
        return NULL;
    const struct shadow_frame *frame = frame_at(walk->thread, (uint16_t)(walk->depth - FRAME_DEPTH_STEP));
    if (frame->slot) {
        walk->depth -= FRAME_DEPTH_STEP;
        walk->ring_left--;
    } else {
        lower_floor(frames_of(walk->thread), walk->depth);
        walk->ring_left = 0;
    }
    walk->kept = frames_of(walk->thread)->top;
    return frame->slot ? frame : NULL;
}

static const struct shadow_frame *next_frame(struct frame_walk *walk)
{
    const struct shadow_frame *frame = next_in_ring(walk);
    if (frame || !walk->kept)
        return frame;
    frame = &walk->kept->frame;
    walk->kept = walk->kept->below;
    return frame;
}

const struct shadow_frame *frames_innermost(struct guest_thread *thread)
{
    struct frame_walk walk = start_walk(thread);
    return next_frame(&walk);
}

static const struct shadow_frame *next_above(struct frame_walk *walk, uint64_t address)
{
    const struct shadow_frame *frame = next_frame(walk);
    while (frame && stack_is_deeper(walk->thread, frame->slot, address))
        frame = next_frame(walk);
    return frame;
}

const struct shadow_frame *frames_find_above(struct guest_thread *thread, uint64_t address)
{
    struct frame_walk walk = start_walk(thread);
    return next_above(&walk, address);
}

const struct shadow_frame *frames_find_owner(struct guest_thread *thread, uint64_t address)
{
    uint64_t stack_pointer = thread->registers.general[REGISTER_RSP];
    if (stack_is_deeper(thread, address, stack_pointer - RED_ZONE_BYTES))
        return NULL;
    return frames_find_above(thread,
                             stack_is_deeper(thread, address, stack_pointer) ? stack_pointer : address);
}

/* The start of list_frames, for the usual case: frames in the ring, and no alternate stack. Each allocation
 * in a gap comes here. */
static unsigned list_plain_frames(struct frame_walk *walk, uint64_t *lowest,
                                  const struct shadow_frame **frames)
{
    unsigned count = 0;
    for (; walk->ring_left > 1; walk->ring_left--, walk->depth -= FRAME_DEPTH_STEP) {
        const struct shadow_frame *frame = frame_at(walk->thread, (uint16_t)(walk->depth - FRAME_DEPTH_STEP));
        if (frame->slot < *lowest || !frame->slot)
            break;
        frames[count++] = frame;
        *lowest = frame->slot + sizeof *lowest;
    }
    return count;
}

/* The frames that are still on the stack, innermost first. vfork takes its return address off the stack for a
 * moment. */
static unsigned list_frames(struct guest_thread *thread, const struct shadow_frame **frames)
{
    struct frame_walk walk = start_walk(thread);
    uint64_t lowest = thread->registers.general[REGISTER_RSP] - sizeof(uint64_t);
    unsigned count = alt_stack_get(thread).size ? 0 : list_plain_frames(&walk, &lowest, frames);
    while (count < MAX_FRAMES && (frames[count] = next_above(&walk, lowest)))
        lowest = frames[count++]->slot + sizeof lowest;
    return count;
}

/* Puts the lender's frames in place of those that lie beyond the border. */
static unsigned add_lender(const struct frames_state *state, const struct shadow_frame **frames,
                           unsigned count)
{
    while (count && frames[count - 1]->slot >= state->border.slot)
        count--;
    if (count < MAX_FRAMES)
        frames[count++] = &state->border;
    for (const struct kept_frame *kept = state->lender; kept && count < MAX_FRAMES; kept = kept->below)
        frames[count++] = &kept->frame;
    return count;
}

void frames_log(struct guest_thread *thread)
{
    const struct shadow_frame **frames = listed_of(thread)->frames;
    unsigned count = list_frames(thread, frames), done = 0;
    if (frames_have_lender(thread))
        count = add_lender(frames_of(thread), frames, count);
    do {
        unsigned used = count - done < FRAMES_AN_EVENT ? count - done : FRAMES_AN_EVENT;
        uint8_t *at =
            log_open_event(thread, EVENT_FRAMES, 0,
                           offsetof(struct frames_event, pushed) + used * sizeof(struct return_slot));
        at = log_put_value(at, done);
        for (; used; used--) {
            const struct shadow_frame *frame = frames[count - ++done];
            struct return_slot pushed = {.slot = frame->slot, .pc = frame->return_pc};
            __builtin_memcpy(at, &pushed, sizeof pushed);
            at += sizeof pushed;
        }
    } while (done < count);
}

void frames_inherit(struct guest_thread *child, struct guest_thread *parent)
{
    const struct shadow_frame **frames = listed_of(parent)->frames;
    for (unsigned count = config.keeps_frames ? list_frames(parent, frames) : 0; count-- > 0;)
        frames_push(child, frames[count]->slot, frames[count]->return_pc);
}

bool frames_have_slot(void *thread, uint64_t low, uint64_t high)
{
    struct frame_walk walk = start_walk(thread);
    for (const struct shadow_frame *frame; (frame = next_frame(&walk));)
        if (frame->slot >= low && frame->slot <= high)
            return true;
    return false;
}

bool kept_frames_have_slot(void *frames, uint64_t low, uint64_t high)
{
    for (const struct kept_frame *kept = frames; kept; kept = kept->below)
        if (kept->frame.slot >= low && kept->frame.slot <= high)
            return true;
    return false;
}

static void discard_until(struct kept_frame *frames, const struct kept_frame *end)
{
    while (frames != end) {
        struct kept_frame *below = frames->below;
        pool_give_back(&kept_frames, frames);
        frames = below;
    }
}

void frames_discard(struct kept_frame *frames)
{
    discard_until(frames, NULL);
}

/* Calls have written the places from the floor up to 0, at most, and then all up to the greatest depth. */
static void empty_ring(struct guest_thread *thread)
{
    for (uint32_t i = 1; i <= frames_of(thread)->returns; i++)
        frame_at(thread, (uint16_t)(0 - i * FRAME_DEPTH_STEP))->slot = 0;
    for (uint16_t depth = 0; frame_at(thread, depth)->slot; depth += FRAME_DEPTH_STEP)
        frame_at(thread, depth)->slot = 0;
    thread->depth = 0;
    *frames_of(thread) = (struct frames_state){0};
}

struct kept_frame *frames_park(struct guest_thread *thread, uint64_t stack_pointer)
{
    struct frame_walk walk = start_walk(thread);
    struct kept_frame *top, **link = &top;
    uint64_t lowest = stack_pointer;
    for (const struct shadow_frame *frame; (frame = next_in_ring(&walk));) {
        if (stack_is_deeper(thread, frame->slot, lowest) || !(*link = pool_take(&kept_frames, sizeof **link)))
            continue;
        (*link)->frame = *frame;
        link = &(*link)->below;
        lowest = frame->slot + sizeof lowest;
    }
    while (walk.kept && stack_is_deeper(thread, walk.kept->frame.slot, lowest))
        walk.kept = walk.kept->below;
    *link = walk.kept;
    discard_until(frames_of(thread)->owned, walk.kept);
    empty_ring(thread);
    return top;
}

void frames_resume(struct guest_thread *thread, struct kept_frame *frames)
{
    frames_of(thread)->owned = frames_of(thread)->top = frames;
}

void frames_set_lender(struct guest_thread *thread, const struct kept_frame *lender, uint64_t sp)
{
    frames_of(thread)->lender = lender;
    frames_of(thread)->border = (struct shadow_frame){sp, 0};
}

bool frames_have_lender(const struct guest_thread *thread)
{
    return frames_of(thread)->lender;
}

void frames_end_thread(struct guest_thread *thread)
{
    frames_discard(frames_of(thread)->owned);
    frames_resume(thread, NULL);
}

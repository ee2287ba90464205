/* thread_cursor.h: one thread's way through a scan. It cuts the thread's chunks into batches, and follows its
 * stack and its windows. It runs in turns, each up to a time. */
#ifndef FURROW_SCAN_THREAD_CURSOR_H
#define FURROW_SCAN_THREAD_CURSOR_H

#include "scan/chunks/prepared_chunk.h"
#include "scan/playback.h"
#include "stacks/call_stack.h"
#include "symbols/locator.h"

/* What the strands of a scan have in common. */
struct loom {
    struct selection *selection;
    struct purpose purpose;
    struct stack_pool *stacks;
    struct locator *locator;
    struct objects *objects; /* Or NULL. */
    bool reports_unwinding;  /* To them: some may lie on a stack. */
    uint64_t slack_ns;
    bool stops_at_atomics, has_whole_batches;

    struct batch batch; /* The latest. */
    struct event event;
    struct playback playback;
    struct buffer slots; /* Of struct return_slot. */
    struct run runs[BATCH_MAX_RUNS];
};

/* Where a strand is in its chunk. Positions count from the chunk's start. */
struct reading {
    struct load *load;
    const struct records *records;
    uint64_t first, length;
    uint64_t position;
    uint64_t stop; /* The turn allows instructions up to here. */

    /* That many instructions of that record lie before `flow_position`, which lags while nobody looks. */
    uint32_t step, offset;
    uint64_t flow_position;

    bool has_event;
    struct event event;
    const struct move *move;
    const struct atomic_use *atomic, *atomics_end;

    size_t next_access;
    uint64_t batch_reach, access_position; /* The next access is of the latter, or later. */
    bool may_go_on;                        /* The latest batch's last instruction may have more. */
};

struct strand {
    struct loom *loom;
    uint32_t thread, image, space;
    struct reading *reading; /* NULL between chunks. */

    uint64_t time_ns;                /* Of what it waits to do. */
    const struct atomic_use *atomic; /* If that is an atomic instruction. */
    uint64_t until_ns;
    size_t heap_place;

    uint32_t window;
    enum phase phase;
    uint64_t next_shown; /* The instruction that would follow without a gap; or UINT64_MAX. */
    struct held_locks held;
    bool hurries;
    bool has_variants; /* In its chunk, if the scan wants them. */

    struct call_stack stack;
    uint64_t stack_instr; /* The stack was followed up to here. */
    uint64_t rsp;
    uint64_t
        unwound_to; /* The highest rsp after a return or leap that the objects have not heard of; or 0. */
    bool stack_is_stale; /* Nothing has run since it was lost, so EVENT_FRAMES counts. */
    bool must_look;      /* The next instruction may lie in a selected function that nobody saw entered. */
    bool is_signalled;   /* The next EVENT_STATE starts a handler. */
    uint64_t interrupted_pc;           /* By that signal. */
    uint64_t returned_to;              /* By the latest ordinary return, which was from... */
    struct code_address returned_from; /* ...this call. */
};

enum outcome {
    OUTCOME_BATCH,      /* It is in the loom. */
    OUTCOME_BACKGROUND, /* So is this one: an event that is out of scope. */
    OUTCOME_WAITING,    /* The turn is over. */
    OUTCOME_CHUNK_END,
};

/* `model` is the stack that the thread starts with, or NULL. */
struct strand *strand_new(struct loom *loom, uint32_t thread, const struct call_stack *model);
void strand_free(struct strand *strand); /* Between chunks. */

void strand_begin(struct strand *strand, struct load *load);
struct load *strand_end(struct strand *strand);

/* An atomic instruction that it waits for runs first, whatever the time. */
void strand_start_turn(struct strand *strand, uint64_t until_ns);
enum outcome strand_next(struct strand *strand);

struct code_address loom_code_address(struct loom *loom, uint32_t image, uint64_t time_ns, uint64_t pc);

/* The part that follows the stack, in strand_stack.c. */

/* Applies the moves whose `order` is below that. */
void strand_apply_moves(struct strand *strand, uint64_t order);
/* Applies those before `end`, up to the first that a batch would show, and returns the position there. */
uint64_t strand_move_within(struct strand *strand, uint64_t end, uint32_t end_step);
/* For `must_look`: that instruction is the next. */
void strand_look(struct strand *strand, const struct block *block, unsigned instruction);
void strand_list_slots(struct strand *strand); /* Into the loom. */
/* Returns the frames that go with the event, if `wants_frames`. */
const struct call_frame *strand_take_event(struct strand *strand, const struct event *event,
                                           bool wants_frames);

#endif

/* thread_cursor.h: one thread's way through a scan. It cuts the thread's chunks into batches, and follows its
 * stack and its windows. It runs in turns, each up to a time. */
#ifndef FURROW_SCAN_THREAD_CURSOR_H
#define FURROW_SCAN_THREAD_CURSOR_H

#include "scan/chunks/prepared_chunk.h"
#include "scan/playback.h"
#include "stacks/call_stack.h"
#include "symbols/locator.h"

/* What the cursors of a scan have in common. */
struct scan_context {
    struct trace *trace;
    struct scope scope;
    struct filters filters;
    struct scan_request request; /* With what its other fields and the filters imply. */
    bool for_cutting;
    struct decode_request decoding;
    struct stack_pool *stacks;
    struct locator *locator;
    struct objects *objects; /* Or NULL. */
    bool reports_unwinding;  /* To them: some may lie on a stack. */

    struct batch batch; /* The latest. */
    struct event event;
    struct playback playback;
    struct buffer slots; /* Of struct return_slot. */
    struct run runs[BATCH_MAX_RUNS];
};

/* Where a cursor is in its chunk. Positions count from the chunk's start. */
struct chunk_position {
    struct prepared_chunk *prepared;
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
    bool may_continue;                     /* The latest batch's last instruction may have more. */
};

struct thread_cursor {
    struct scan_context *context;
    uint32_t thread, image, space;
    struct chunk_position *reading; /* NULL between chunks. */

    uint64_t time_ns;                /* Of what it waits to do. */
    const struct atomic_use *atomic; /* If that is an atomic instruction. */
    uint64_t until_ns;
    size_t heap_place;

    uint32_t window;
    enum phase phase;
    uint64_t next_shown; /* The instruction that would follow without a gap; or UINT64_MAX. */
    struct held_locks held;
    bool skips_plain;
    bool has_variants; /* In its chunk, if the scan wants them. */

    struct call_stack stack;
    uint64_t stack_instr; /* The stack was followed up to here. */
    uint64_t sp;
    uint64_t unwound_to; /* The highest sp after a return or leap that the objects have not heard of; or 0. */
    bool stack_is_stale; /* Nothing has run since it was lost, so EVENT_FRAMES counts. */
    bool must_look;      /* The next instruction may lie in a selected function that nobody saw entered. */
    bool is_signalled;   /* The next EVENT_STATE starts a handler. */
    uint64_t interrupted_pc;           /* By that signal. */
    uint64_t returned_to;              /* By the latest ordinary return, which was from... */
    struct code_address returned_from; /* ...this call. */
};

enum outcome {
    OUTCOME_BATCH,        /* It is in the context. */
    OUTCOME_OUT_OF_SCOPE, /* So is this one: an event that is out of scope. */
    OUTCOME_WAITING,      /* The turn is over. */
    OUTCOME_CHUNK_END,
};

/* `model` is the stack that the thread starts with, or NULL. */
struct thread_cursor *thread_cursor_new(struct scan_context *context, uint32_t thread,
                                        const struct call_stack *model);
void thread_cursor_free(struct thread_cursor *cursor); /* Between chunks. */

void thread_cursor_begin(struct thread_cursor *cursor, struct prepared_chunk *prepared);
struct prepared_chunk *thread_cursor_end(struct thread_cursor *cursor);

/* An atomic instruction that it waits for runs first, whatever the time. */
void thread_cursor_start_slice(struct thread_cursor *cursor, uint64_t until_ns);
enum outcome thread_cursor_next(struct thread_cursor *cursor);

struct code_address context_code_address(struct scan_context *context, uint32_t image, uint64_t time_ns,
                                         uint64_t pc);

/* The part that follows the stack, in thread_cursor_stack.c. */

/* Applies the moves whose `order` is below that. */
void thread_cursor_apply_moves(struct thread_cursor *cursor, uint64_t order);
/* Applies those before `end`, up to the first that a batch would show, and returns the position there. */
uint64_t thread_cursor_move_within(struct thread_cursor *cursor, uint64_t end, uint32_t end_step);
/* For `must_look`: that instruction is the next. */
void thread_cursor_look(struct thread_cursor *cursor, const struct block *block, unsigned instruction);
void thread_cursor_list_slots(struct thread_cursor *cursor); /* Into the context. */
/* Returns the frames that go with the event, if `wants_frames`. */
const struct call_frame *thread_cursor_take_event(struct thread_cursor *cursor, const struct event *event,
                                                  bool wants_frames);

#endif

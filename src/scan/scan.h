/* scan.h: how analyses read a selection, of a file or of a live trace: in pieces, each a batch of one
 * thread's instructions, or one event. Other cores decode ahead. Use a scan from one thread at a time.
 *
 *     for (const struct piece *piece; (piece = scan_next(scan));)
 *         for (size_t i = 0; i < piece->access_count; i++)
 *             touch(piece->address[i], piece->size[i], piece->kept && !piece->kept[i]);
 *
 * A scan yields all that is in the selection's scope. Filters only mark what they keep, so that a model can
 * see everything and report a part. */
#ifndef FURROW_SCAN_SCAN_H
#define FURROW_SCAN_SCAN_H

#include "objects/objects.h"
#include "select/selection.h"
#include "trace/write/log_maker.h"

/* Each costs time. What the selection's filters need is added unasked. */
enum scan_want {
    SCAN_FLOW = 1,     /* Pieces of instructions, with their `runs`. */
    SCAN_ACCESSES = 2, /* Those pieces, with their accesses too. */
    SCAN_EVENTS = 4,
    SCAN_STACKS = 8, /* A piece ends with each call and return, and has its `stack`. */
    SCAN_OBJECTS =
        16, /* scan_objects follows the scan, with the stacks of allocations. It implies the next. */
    /* Threads are merged in an order that agrees with their locks, atomics and events, and take turns within
     * a microsecond or so where they ran at once. Otherwise only each thread's own order is kept. */
    SCAN_IN_TIME_ORDER = 32,
    SCAN_ALL_KEPT_ONLY = 64, /* Pieces that --function drops may be left out. */
    /* The order of rows: threads take turns exactly by scan_time_ns, which is slow where they ran at once. */
    SCAN_STRICTLY_BY_TIME = 128,
    /* With that: only the start of each piece waits for its turn, which is much quicker; unless a filter
     * depends on what other threads do. */
    SCAN_WHOLE_PIECES = 1 << 14,
    /* Also the events that are out of scope but that objects would take in, in time order; and scan_slots. */
    SCAN_FOR_CUTTING = 1 << 15,
    /* With SCAN_ACCESSES: also pieces of ACCESS_KERNEL, if the selection has that kind; see kernel_pieces.h.
     */
    SCAN_KERNEL_WRITES = 1 << 16,
    /* What a model of memory needs besides: `views`, `code_homes` and `variant`. */
    SCAN_FOR_MODEL = 1 << 17,
};

/* Instructions `first` up to `first + count` of a block. Only the edge of a stretch, or of a piece, cuts one.
 */
struct run {
    const struct block *block;
    uint8_t first, count;
    bool taken; /* The last of them transferred control. */
};

enum { PIECE_MAX_RUNS = 1024 };

/* Valid until the next call. The fields down to `stack` hold for all of it. */
struct piece {
    uint32_t thread, image; /* They index trace_info. */
    uint32_t space;         /* The image whose memory this is: another one for a vfork child. */
    uint64_t instr;         /* Of its first instruction; for an event, of the thread's next. */
    uint64_t time_ns;
    uint32_t window;
    bool warmup;
    bool after_gap;     /* The thread's instructions before these, if any, are not in the scan. */
    bool in_function;   /* --function keeps it, or was not given. */
    bool fetch_kept;    /* All filters keep its instructions. */
    bool is_background; /* An event that is out of scope. */
    const struct call_frame *stack;
    /* With SCAN_FOR_MODEL, some pieces of instructions name another space, whose flat addresses will never be
     * used again. */
    bool has_ended_space;
    uint32_t ended_space;
    const struct views *views;     /* Of its address space; NULL if no other process has any of that. */
    struct code_homes *code_homes; /* NULL if the trace has only one program. */

    const struct event
        *event; /* If not NULL, the fields below are empty. Objects have taken it in already. */

    uint32_t instruction_count;
    size_t run_count;
    const struct run *runs;

    /* Data accesses in program order, as columns. Those of one instruction with a string or a mask may go on
     * in the very next pieces, which have no instructions, and whose `instr` is that of the one after. Seven
     * more may be read past the end of a column. */
    size_t access_count;
    const uint64_t *address, *pc, *access_instr;
    const uint32_t *size;
    const uint8_t *kind;    /* enum access_kind */
    const uint8_t *variant; /* enum access_variant; NULL if each is the kind. */
    const bool *kept;       /* NULL if the filters keep them all. */

    const struct system_call *kernel_call; /* That made the access, if that is of ACCESS_KERNEL; or NULL. */

    /* Unless NULL, there are no runs or accesses; see scan_new_playing. */
    struct player *player;
    const struct routine *routines; /* By edge. */
};

struct scan;
struct routine_store;

/* `wants` is of enum scan_want. The selection must outlive the scan. A live trace allows only one. */
struct scan *scan_new(struct selection *selection, unsigned wants);
/* The same, for a reader that has routines of its own. Where nothing is filtered and they can run, a piece
 * comes with a player that stands at its start, and that the reader must bring to its end. */
struct scan *scan_new_playing(struct selection *selection, unsigned wants, struct routine_store *routines);
void scan_free(struct scan *scan); /* Accepts NULL. */

/* NULL follows the last. Damaged chunks are passed over, and join the trace's list of damage. */
const struct piece *scan_next(struct scan *scan);

/* The time of an instruction of the latest piece. Out of time order it goes by events alone. */
uint64_t scan_time_ns(struct scan *scan, uint64_t instr);
/* Those of `count` instructions from `instr` on. */
void scan_times_ns(struct scan *scan, uint64_t instr, size_t count, uint64_t *times_ns);
const struct chunk *scan_chunk(const struct scan *scan); /* That holds the latest piece. */
/* The call stack at the latest piece, if that is an event or `after_gap`. Valid until the next call. */
struct slot_stack scan_slots(struct scan *scan);
/* From now on, or no longer: of the latest piece's thread only events and atomic instructions are wanted.
 * Other instructions may be left out, without `after_gap`. */
void scan_hurry(struct scan *scan, bool hurries);
/* As of the latest piece. Only with SCAN_OBJECTS. */
struct objects *scan_objects(struct scan *scan);
/* Where a pc of that image lies now. */
struct code_address scan_code_address(struct scan *scan, uint32_t image, uint64_t pc);

#endif

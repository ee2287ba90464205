/* scan.h: how an analysis reads a selection, of a file or of a live trace.
 *
 * An analysis says what it needs in a `struct scan_request`, and then takes *batches* until there are no
 * more. A batch is some consecutive instructions of one thread with their data accesses, or one event. This
 * counts the bytes written to each object:
 *
 *     struct scan *scan = scan_new(selection, (struct scan_request){.accesses = true, .objects = true});
 *     for (const struct batch *batch; (batch = scan_next(scan));) {
 *         if (batch->type != BATCH_INSTRUCTIONS || batch->warmup)
 *             continue;
 *         const struct access_columns *accesses = &batch->accesses;
 *         for (size_t i = 0; i < accesses->count; i++) {
 *             if (accesses->kind[i] != ACCESS_WRITE || !access_is_kept(accesses, i))
 *                 continue;
 *             const struct object *object = objects_find(scan_objects(scan), batch->thread,
 *                                                        accesses->address[i]);
 *             add(object ? object->origin->name : "(unknown)", accesses->size[i]);
 *         }
 *     }
 *     scan_free(scan);
 *     return selection_finish(selection, error);
 *
 * A scan yields everything in the selection's *scope*: the chosen threads, windows and instruction range. The
 * *filters* (--function, --module, --kind, --watch, --shared and so on) only mark what they keep, so a cache
 * model can see every access and report on some. The scan adds whatever the filters need to the request by
 * itself.
 *
 * Other cores decode ahead. Use a scan from one thread at a time. */
#ifndef FURROW_SCAN_SCAN_H
#define FURROW_SCAN_SCAN_H

#include "objects/objects.h"
#include "select/selection.h"

/* ---- What to read ---- */

/* How the batches of different threads are interleaved. Each thread's own order is always kept. */
enum scan_order {
    /* In no particular way. This is the fastest. */
    SCAN_THREAD_ORDER,
    /* In an order that agrees with the threads' locks, atomic instructions and events. Threads that ran at
     * once alternate about every microsecond. */
    SCAN_TIME_ORDER,
    /* Every instruction comes in the order of scan_time_ns. Where threads ran at once, batches are tiny and
     * reading is slow. */
    SCAN_EXACT_TIME_ORDER,
    /* Batches stay large and come in the order of their first instruction's time, for a reader that merges
     * them itself. Where objects or a filter depend on other threads, this is SCAN_EXACT_TIME_ORDER. */
    SCAN_START_TIME_ORDER,
};

/* Everything costs time, so ask only for what you use. */
struct scan_request {
    /* The records. */
    bool flow;          /* BATCH_INSTRUCTIONS, with `flow`. */
    bool accesses;      /* BATCH_INSTRUCTIONS, with `flow` and `accesses`. */
    bool events;        /* BATCH_EVENT. */
    bool kernel_writes; /* BATCH_KERNEL_WRITE, if the selection has that kind. It needs `accesses`. */

    enum scan_order order;

    /* What is known along with them. `objects` and `memory` raise the order to SCAN_TIME_ORDER. */
    bool stacks;   /* A batch has its `stack`, and so ends at each call and return. */
    bool objects;  /* scan_objects says what lives at each address, and which stack allocated it. */
    bool memory;   /* A batch has its `memory`. */
    bool variants; /* Accesses have their `variant`. */
    bool values;   /* Accesses and kernel writes have their `value`, if the trace is a file that has data. */

    /* The reader ignores instructions that are not `in_function`, so the scan may leave their batches out. */
    bool only_in_function;
};

/* ---- What comes back ---- */

/* Instructions `first` up to `first + count` of a block. A run goes from the block's entry to one of its
 * exits, unless the batch starts or ends in between. */
struct run {
    const struct block *block;
    uint8_t first, count;
    bool taken; /* The last of them transferred control. */
};

enum { BATCH_MAX_RUNS = 1024 };

/* The instructions of a batch, in the order in which they ran. */
struct control_flow {
    size_t run_count;
    const struct run *runs;
    bool kept; /* The filters keep the fetches of these instructions. */
};

/* The data accesses of a batch in program order, as parallel arrays of at most ACCESS_BATCH_CAPACITY entries.
 * Vector code may read seven entries past the end of each.
 *
 * One string instruction can make more accesses than fit. The rest then come in the very next batches, which
 * have no instructions, and whose `instr` is that of the following instruction. */
struct access_columns {
    size_t count;
    const uint64_t *address;
    const uint64_t *pc, *instr; /* Of the instruction that made the access. */
    const uint32_t *size;
    const uint8_t *kind; /* enum access_kind */
    const uint8_t
        *variant; /* enum access_variant, such as a streaming write; NULL if each equals its kind. */
    /* With `values`: the bytes that each read or wrote, or NULL where they are unknown. Otherwise NULL. */
    const uint8_t *const *value;
    const bool *kept; /* Whether the filters keep the access; NULL if they keep all. */
};

static inline bool access_is_kept(const struct access_columns *accesses, size_t index)
{
    return !accesses->kept || accesses->kept[index];
}

/* A range of memory that the kernel wrote during a system call. It comes only if the filters keep it. */
struct kernel_write {
    uint64_t address;
    uint64_t pc, instr; /* Of the system call instruction. */
    uint32_t size;
    const struct system_call *call;
    const uint8_t *value; /* As for an access. */
};

/* How a batch's addresses relate to those of other processes, for a model of the whole machine's memory.
 * analysis/support/references.h turns this into one address for each byte. */
struct memory_layout {
    const struct views *views; /* The shared mappings of its address space; NULL if it has none. */
    struct canonical_code *canonical_code; /* NULL if the trace has only one image. */
    /* Now and then a batch of instructions names another address space that will never be used again, so that
     * a model can drop what it knows of that. */
    bool has_ended_space;
    uint32_t ended_space;
};

enum batch_type {
    BATCH_INSTRUCTIONS,
    BATCH_EVENT,
    BATCH_KERNEL_WRITE,
    BATCH_PLAYBACK, /* Only from a scan that playback.h started. */
};

/* A batch and all that it points to are valid until the next call of scan_next. Stacks last longer. */
struct batch {
    enum batch_type type;
    uint32_t thread, image; /* They index trace_info. */
    uint32_t space;         /* The image whose memory the thread uses: its own, except in a vfork child. */

    /* It covers the thread's instructions `instr` up to `instr + instruction_count`, numbered from 0. An
     * event or a kernel write covers none, and comes just before instruction `instr`. */
    uint64_t instr;
    uint32_t instruction_count;
    uint32_t window;
    uint64_t time_ns; /* Of its start. */

    bool warmup;      /* It lies in a window's warm-up: models take it in, and results leave it out. */
    bool after_break; /* The scan did not yield the thread's previous instruction, or there was none. */
    bool in_function; /* --function, --module and --not-module keep it, or were not given. */

    const struct call_frame *stack; /* With `stacks`: the innermost call that has not returned, or NULL. */
    struct memory_layout memory;    /* With `memory`. */

    union {
        struct { /* BATCH_INSTRUCTIONS */
            struct control_flow flow;
            struct access_columns accesses;
        };
        const struct event *event;        /* BATCH_EVENT. scan_objects has taken it in already. */
        struct kernel_write kernel_write; /* BATCH_KERNEL_WRITE */
        const struct playback *playback;  /* BATCH_PLAYBACK */
    };
};

/* Of the last instruction of a batch that has runs. */
static inline enum transfer batch_last_transfer(const struct batch *batch)
{
    const struct run *last = &batch->flow.runs[batch->flow.run_count - 1];
    return last->block->instructions[last->first + last->count - 1].transfer;
}

/* ---- Reading ---- */

struct scan;

/* The selection must outlive the scan. A file allows any number of scans, and a live trace only one. */
struct scan *scan_new(struct selection *selection, struct scan_request request);
void scan_free(struct scan *scan); /* Accepts NULL. */

/* NULL follows the last batch. Damaged chunks are passed over, and join the trace's list of damage. */
const struct batch *scan_next(struct scan *scan);

/* The time of an instruction of the latest batch. SCAN_THREAD_ORDER estimates it from events alone; the other
 * orders also use the time stamps of atomic instructions. */
uint64_t scan_time_ns(struct scan *scan, uint64_t instr);
/* Stores the times of `count` instructions of the latest batch, from `instr` on. */
void scan_times_ns(struct scan *scan, uint64_t instr, size_t count, uint64_t *times_ns);
/* When the thread started; under --schedule instructions, UINT64_MAX until it has. There every time that a
 * reader gets counts cycles. */
uint64_t scan_thread_start_ns(const struct scan *scan, uint32_t thread);
/* With `objects`: what lives where, as of the latest batch. */
struct objects *scan_objects(struct scan *scan);
/* The module that a pc of that image lies in as of the latest batch, and its address there. */
struct code_address scan_code_address(struct scan *scan, uint32_t image, uint64_t pc);

#endif

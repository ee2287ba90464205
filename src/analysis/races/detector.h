/* detector.h: what the parts of the race detector share.
 *
 *     races.c       reads the scan, batch by batch
 *     accesses.c    checks accesses against the shadow memory
 *     sites.c       numbers the places that accesses come from
 *     threads.c     processes, threads, their clocks, and what gaps in a trace may hide
 *     calls.c       the library calls and system calls that order threads
 *     openmp.c      GCC's OpenMP runtime
 *     variables.c   synchronisation through memory, whose order the trace gives only roughly
 *     findings.c    the races seen so far, which later records may yet excuse
 *     report.c      names them
 *
 * A *turn* is the number of a batch in the merged order. */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_H
#define FURROW_ANALYSIS_RACES_DETECTOR_H

#include "analysis/races/code/library.h"
#include "analysis/races/detector/clock.h"
#include "analysis/races/detector/shadow.h"
#include "analysis/races/races.h"
#include "analysis/support/places.h"

enum { RECENT_SITES = 4096, RECENT_VARIABLES = 256, MAX_SIGHTINGS = 8 };

/* An instruction under one call stack. */
struct race_site {
    struct code_address code;
    const struct call_frame *stack;
    uint32_t place; /* Numbers the innermost code outside the C library. */
    uint32_t size;
    uint8_t owner, extent;
    bool frees;
    bool works_for_caller;
    bool is_judged, is_built_in, is_suppressed;
};

/* A mutex, a synchronisation variable or the like; counted with g_rc_box. */
struct sync {
    struct clock clock;
    struct clock second;    /* What a lock's readers released; what a barrier's last round did. */
    struct reader *readers; /* By slot; see variables.c. */
    uint32_t reader_count;
    uint32_t holder;  /* The thread that runs a once routine, counted from 1. */
    uint32_t waiting; /* At a barrier or condition; or the readers that hold a lock. */
    uint32_t parties; /* Of a barrier; 0 if they are not known. */
    uint64_t round;
    uint64_t since_turn;
    bool is_done;
    bool is_one_way; /* Nobody polls it: whoever goes past it has seen the release. */
};

/* A call from the OpenMP runtime into the program. */
struct callback {
    struct body *body;
    uint32_t depth;
    uint64_t return_slot;
    uint64_t round;
};

struct race_thread {
    struct process *process;
    struct clock *clock; /* Its slot's. */
    uint32_t number, slot;
    uint64_t epoch;
    uint64_t first_unshared_epoch; /* No other thread can know one of those since without knowing all. */
    uint64_t self;                 /* Its pthread_t. */
    uint64_t spawn_turn, turn, previous_turn;
    uint64_t return_slot; /* Where its last call left the return address. */
    uint8_t transfer;     /* That ended its last batch. */
    struct trail trail;
    bool has_library_stack;

    uint64_t stamps, settled_stamps;
    uint64_t stamp_turn;  /* No later than its last time stamp. */
    uint64_t stamp_epoch; /* The epoch just after it. */
    GPtrArray *reading;   /* The variables that it has read since. */

    uint32_t spawn_window; /* Counted from 1; 0 if it was made in a gap. */
    bool in_gap, has_left_window;
    bool has_missed;       /* Instructions before its next were not seen. */
    int64_t unseen_depth;  /* Calls down to this depth began before it was recorded; or -1. */
    uint64_t unsure_epoch; /* Since when it may know more than it seems to; or 0. */

    struct sync *awaited; /* The barrier or condition, or the once whose routine may be next. */
    uint64_t round, routine, mutex;
    bool is_in_kernel;
    unsigned system_effects; /* Of the system call that is under way. */

    GArray *callbacks;
    struct new_task {
        struct body *body;
        uint32_t depth;
        uint64_t return_slot; /* 0 if it can have no dependences. */
    } new_task;
};

struct slot {
    struct clock clock; /* Of its thread, or of its last. */
    struct race_thread *thread;
    uint64_t last_epoch;
    GArray *tenants;
};

struct process {
    struct races *races;
    uint32_t image;
    uint64_t time;
    GPtrArray *slots;
    uint32_t running, started;
    uint32_t unseen; /* Threads that have left a window. */
    uint64_t unseen_until_ns;
    bool has_gaps;
    bool is_alone; /* Its one thread is ordered after all that the others did. */

    struct shadow shadow;
    GHashTable *spawns, *exits;
    struct sync *channels; /* Pipes, sockets and signals. */
    GHashTable *files;     /* The descriptors that are known to be none of these. */
    struct openmp *openmp;
    struct freed_variable {
        uint64_t address;
        struct sync *sync;
    } freed[RECENT_VARIABLES];

    struct map64 codes; /* By pc. */
    struct recent_site {
        uint64_t pc;
        const struct call_frame *stack;
        uint32_t site;
        uint8_t extent, owner;
    } recent[RECENT_SITES];

    GHashTable *findings;
    uint64_t found_turn;
};

/* Two accesses that nothing ordered. */
struct sighting {
    struct mark marks[2]; /* With the bytes that both touch. */
    uint32_t threads[2];
    uint64_t word_address, turn;
    uint64_t excuse; /* 0 while it stands. */
    struct object object;
};

enum verdict { VERDICT_SHOWN, VERDICT_SUPPRESSED, VERDICT_UNSELECTED };

/* The first few sightings of a pair of places. */
struct finding {
    uint64_t key;
    enum verdict verdict;
    uint32_t count;
    struct sighting sightings[MAX_SIGHTINGS];
};

struct races {
    struct trace *trace;
    struct scan *scan;
    struct race_settings settings;
    struct library *library;
    struct places *places;
    const struct batch *batch;
    uint64_t turn, excuses;
    bool is_cut; /* The selection leaves out threads, or stretches of them. */
    bool has_data_filters;

    GPtrArray *processes, *threads; /* By number. */
    GArray *open_images;

    GArray *sites, *codes, *frames;
    struct map64 site_numbers, code_numbers;
    GArray *block_atomics; /* By shape. */

    GPtrArray *findings;
    GPtrArray *memory; /* Of the report. */
    struct race_report report;
};

/* sites.c */
void sites_start(struct races *races);
void sites_finish(struct races *races);
void sites_load(struct race_thread *thread, size_t access, struct recent_site *recent);
uint32_t sites_release(struct races *races, const struct call_frame *call);
enum owner sites_pc_owner(struct process *process, uint64_t pc);
enum owner sites_caller_owner(struct races *races, const struct call_frame *frame);
/* What the C library does under this call is in the model. */
void sites_set_modelled(struct races *races, const struct call_frame *frame);
void sites_forget_code(struct process *process);

static inline struct race_site *site_at(const struct races *races, uint32_t number)
{
    return &g_array_index(races->sites, struct race_site, number);
}

static inline const struct recent_site *site_of(struct race_thread *thread, const struct batch *batch,
                                                size_t access)
{
    /* The read and the write of one instruction may differ in extent. */
    uint64_t pc = batch->accesses.pc[access] * 2 + (batch->accesses.kind[access] == ACCESS_WRITE);
    uintptr_t hash = (pc ^ (uintptr_t)batch->stack >> 3) % RECENT_SITES;
    struct recent_site *recent = &thread->process->recent[hash];
    if (G_UNLIKELY(recent->pc != pc || recent->stack != batch->stack)) {
        sites_load(thread, access, recent);
        recent->pc = pc;
    }
    return recent;
}

/* threads.c */
struct race_thread *threads_start(struct races *races,
                                  const struct batch *batch); /* NULL if there is no slot. */
void threads_spawn(struct race_thread *thread, uint64_t serial, uint64_t flags);
void threads_set_self(struct race_thread *thread, uint64_t self);
void threads_exit(struct race_thread *thread);
void threads_begin_join(struct race_thread *thread, uint64_t self);
void threads_end_join(struct race_thread *thread, uint64_t self, bool joined);
void threads_finish(struct races *races);
uint32_t threads_of_epoch(const struct process *process, uint64_t epoch);

void thread_tick(struct race_thread *thread);
/* Starts an epoch only to tell later accesses from earlier ones. Those that repeat keep the earlier epoch. */
void thread_split_epoch(struct race_thread *thread);
void thread_release(struct race_thread *thread, struct clock *into);
void thread_acquire(struct race_thread *thread, const struct clock *from);
/* Orders it after all that other threads have released; with `even_unreleased`, after all that they did. */
void thread_acquire_all(struct race_thread *thread, bool even_unreleased);
void thread_set_gap(struct race_thread *thread, bool in_gap);
void thread_resume(struct race_thread *thread, const struct batch *batch);

static inline struct slot *slot_at(const struct process *process, uint32_t slot)
{
    return process->slots->pdata[slot];
}

/* variables.c */
struct sync *sync_new(void);
void sync_drop(void *sync); /* Accepts NULL. */
struct sync *sync_object(struct process *process, uint64_t address);
/* Makes these bytes of a word a synchronisation variable, if they are not yet. */
struct sync *sync_variable(struct process *process, uint64_t word_address, unsigned bytes);
void sync_forget(void *process, uint64_t word_address, struct mark mark);
/* `instr` is that of a plain load, or 0. */
void variable_acquire(struct race_thread *thread, struct sync *variable, uint64_t instr);
/* It took place at some time since that turn. */
void variable_release(struct race_thread *thread, struct sync *variable, uint64_t since_turn);
/* The thread's position is at or past its last time stamp. */
void variables_settle(struct race_thread *thread);

/* accesses.c */
void accesses_check(struct race_thread *thread, const struct batch *batch);
void accesses_release(struct race_thread *thread, const struct batch *batch);

/* calls.c */
void calls_begin(struct race_thread *thread, const struct sync_event *event);
void calls_end(struct race_thread *thread, const struct sync_return_event *event);
void calls_enter_code(struct race_thread *thread, uint64_t pc);
void calls_begin_system(struct race_thread *thread, const struct syscall_event *call);
void calls_end_system(struct race_thread *thread, uint64_t result);
uint64_t barrier_arrive(struct race_thread *thread, struct sync *barrier);
void barrier_leave(struct race_thread *thread, struct sync *barrier, uint64_t round);

/* openmp.c */
void openmp_begin(struct race_thread *thread, const struct sync_event *event);
void openmp_end(struct race_thread *thread, const struct sync_return_event *event);
void openmp_call_back(struct race_thread *thread, uint64_t pc, uint32_t depth);
void openmp_unwind(struct race_thread *thread, uint32_t depth);
void openmp_watch_task(struct race_thread *thread, const struct batch *batch);
void openmp_free(struct openmp *openmp); /* Accepts NULL. */

/* findings.c. `freed` is the block that the second access releases, or NULL. */
void findings_add(struct race_thread *thread, uint64_t word_address, struct mark first, struct mark second,
                  const struct object *freed);
/* The slot of `from_epoch`, from then on, turns out to be ordered after `clock`. Gives `excuse` to what that
 * explains among the sightings since that turn. */
void findings_excuse(struct process *process, const struct clock *clock, uint64_t from_epoch,
                     uint64_t since_turn, uint64_t excuse);
void findings_withdraw_excuse(struct process *process, uint64_t excuse);
/* These bytes turn out to be a synchronisation variable. */
void findings_explain(struct process *process, uint64_t word_address, unsigned bytes);

/* report.c */
void report_build(struct races *races);

#endif

/* runtime.h: the state of the code that runs inside the traced program.
 *
 * The runtime has no C library, no relocations and no use of vector registers, so the program's stay in the
 * processor throughout. It runs on a stack of its own, and never returns from an entry: it resumes. A signal
 * may interrupt it anywhere, but then only adds to `pending`.
 *
 * Its global variables belong to one address space. `space_lock` guards them. */
#ifndef FURROW_GUEST_RUNTIME_RUNTIME_H
#define FURROW_GUEST_RUNTIME_RUNTIME_H

#include "guest/abi/abi.h"
#include "guest/abi/hook.h"
#include "guest/abi/linux.h"
#include "guest/abi/protocol.h"
#include "guest/runtime/log/preemption.h"
#include "guest/runtime/signals/halt.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/syscalls/wait.h"
#include "model/block.h"
#include "model/log.h"

#include <stdnoreturn.h>

#pragma GCC visibility push(hidden)

enum {
    RUNTIME_STACK_BYTES = 64 << 10,
    SIGNAL_STACK_BYTES = 64 << 10,
    MAX_PENDING = 8,
    MAX_FRAMES = (UINT16_MAX + 1) / FRAME_DEPTH_STEP,
    MAX_AWAITED = 24576,
    KNOWN_SITES = 1024,
    YOUNG_BLOCKS = 4096,
};

#define NO_SITE UINT32_MAX

/* How far a process has come in the schedule. It changes with the lock, but for `openings`. */
struct course {
    _Atomic uint64_t changes; /* Counts what its threads have to hear of. */
    uint64_t counted, left;   /* Units in all, and up to the end of the stage. */
    uint32_t stage, window, next_window;
    uint32_t marker_depth;
    bool stopped;
    /* The low half counts the threads that are being recorded; the high half, how often one has begun to be.
     */
    _Atomic uint64_t openings;
};

/* The program's signal actions. Processes that were cloned with CLONE_SIGHAND share them. */
struct handlers {
    struct kernel_sigaction actions[LAST_SIGNAL + 1];
    uint64_t ignored_faults;
    uint64_t uncaught; /* Fatal signals that the runtime leaves to the kernel. */
};

/* What the threads of one process share. A vfork child has its own, in the same address space. */
struct process {
    struct handlers *handlers, own_handlers;
    bool is_referenced;         /* By more than its first thread, so it must stay mapped. */
    uint8_t leaving_cause;      /* An enum native_cause that one of its threads has yet to report. */
    _Atomic uint32_t halting;   /* A futex. It is ending or calling exec, or has done so. */
    unsigned thread_count;      /* That are still being recorded. */
    uint64_t space_limit_bytes; /* RLIMIT_AS. */
    uint64_t data_limit_bytes;  /* RLIMIT_DATA. */
    uint64_t ptracer;           /* What the program has given to PR_SET_PTRACER, or 0. */
    struct course course;
    bool leaving;
    bool locks_memory; /* It has called mlockall. */
    bool is_init;      /* The first process of a namespace: only faults kill it by default. */
    bool has_rseq;     /* It registered restartable sequences before it was attached. */
};

enum {
    FRAME_FORMAT_OFFSET = 464, /* In the fxsave area. */
    FEATURE_PROTECTION_KEYS = 1 << 9,
};

/* The kernel's description of the vector state in its signal frames. */
struct frame_format {
    uint32_t magic, total_bytes;
    uint64_t features;
    uint32_t xsave_bytes, unused[7];
};

/* A signal that the kernel has delivered to the runtime, but the runtime not yet to the program. */
struct pending {
    siginfo_t info;
    uint64_t context_flags, segments, error, trap, fault_address;
    struct frame_format format;
    uint32_t protection_keys; /* What a handler starts with. */
    bool is_fault;            /* It can be neither blocked nor ignored. */
};

/* The first fields are at the offsets that abi.h gives. The thread's slot is mapped one page on. */
struct thread {
    uint64_t spill[16];
    uint64_t table, enter_stop, enter_miss, fs_base, gs_base, ordered;
    struct thread *self;
    uint64_t stack, resume;
    volatile uint64_t pending_count;
    struct registers registers; /* The program's, while the runtime runs. */
    uint64_t enter_stale, enter_return;
    const struct table *table_state;
    uint64_t awaited_return, count, depth, noted, scratch;

    struct thread *next, *previous;
    struct process *process;
    uint32_t slot_index, slot_serial, area_bytes;
    int32_t tid;

    uint8_t *cursor, *buffer, *limit;
    uint64_t stop_limit; /* Up to here, a safe point stops only for a stamp or for attention. */
    struct interval interval;
    uint32_t buffer_number, populated_bytes[BUFFER_COUNT];
    bool unserved;          /* Nobody reads the log any more. */
    bool closed;            /* The slot has been given up. Changes with the lock. */
    _Atomic bool is_halted; /* It runs none of the program's code while its process is halting. */
    bool is_spawning;       /* It is in a clone call, with its signals blocked. */
    bool is_borrower;       /* A vfork child. */
    uint64_t clone_flags;   /* That made it. */
    uint32_t spawn_count;
    uint32_t offering_tid; /* Of its parent, if that has called space_offer_lock. */

    uint8_t mode, phase;
    bool logs;     /* Its code does. */
    bool counting; /* Units, up to `grant`. */
    bool inside;   /* A function of --inside. */
    bool has_news; /* That has changed. */
    uint32_t window, awaited_count;
    uint64_t grant, seen_changes, passed_gate_pc;
    uint64_t hooked_pc; /* The instruction there has had its hooks, but has yet to finish. */

    /* While signals are held, the kernel blocks nearly all of them, and `mask` is the program's. */
    volatile bool held;
    volatile uint64_t mask, mask_in_transit;
    uint64_t waiting_mask; /* What the interrupted call had put in place of `mask`, if `was_waiting`. */
    bool was_waiting;
    int16_t broken_call;                 /* As in struct thread_origin, until the call has been made again. */
    volatile uint8_t call_ending_signal; /* The first that came as the latest system call returned, or 0. */
    volatile uint8_t peek_trap;          /* Of the latest fault in peek_guest or copy_guest. */
    bool stepping;         /* Over an unaligned access of our own, with the program's alignment checks off. */
    volatile bool probing; /* One instruction is running natively. */
    struct kernel_stack signal_stack; /* As the program set it. */
    struct pending pending[MAX_PENDING];
    struct fault_mask faults;
};

/* A call whose return a hook waits for. */
struct awaited {
    uint64_t slot, return_pc, arguments[2];
    uint32_t site;
    uint8_t kind, detail; /* Of the hook. */
};

/* Lies right below a thread's stacks. Few of its pages are ever touched, and it is too small for a huge one.
 */
struct extras {
    struct awaited awaited[MAX_AWAITED];
    struct known_site {
        uint64_t pc, name;
        uint32_t site;
    } sites[KNOWN_SITES];
    struct young_block {
        uint64_t address, openings;
        uint32_t buffer_number, start, end; /* Of its events. */
        uint32_t release;                   /* Where a reallocation that is under way has logged one, or 0. */
    } young[YOUNG_BLOCKS];
    uint64_t passes[MAX_PASS_COUNTERS];
    struct shadow_frame frames[MAX_FRAMES];
};

enum { EXTRAS_OFFSET = -(int)sizeof(struct extras) - SIGNAL_STACK_BYTES - RUNTIME_STACK_BYTES };

_Static_assert(EXTRAS_OFFSET % PAGE_BYTES == 0, "a thread starts a page");
_Static_assert(EXTRAS_OFFSET + (int)offsetof(struct extras, frames) == THREAD_FRAMES, "abi.h");
_Static_assert(EXTRAS_OFFSET + (int)offsetof(struct extras, passes) == THREAD_PASSES, "abi.h");
_Static_assert(offsetof(struct thread, scratch) == THREAD_SCRATCH, "abi.h");
_Static_assert(offsetof(struct thread, table) == THREAD_TABLE, "abi.h");
_Static_assert(offsetof(struct thread, self) == THREAD_SELF, "abi.h");
_Static_assert(offsetof(struct thread, pending_count) == THREAD_PENDING, "abi.h");
_Static_assert(offsetof(struct thread, registers.pc) == THREAD_PC, "abi.h");
_Static_assert(offsetof(struct thread, enter_stale) == THREAD_ENTER_STALE, "abi.h");
_Static_assert(sizeof(struct thread) <= THREAD_SLOT, "a thread outgrew its page");

static inline struct thread_slot *thread_slot(struct thread *thread)
{
    return (struct thread_slot *)((uint8_t *)thread + THREAD_SLOT);
}

static inline struct extras *thread_extras(struct thread *thread)
{
    return (struct extras *)((uint8_t *)thread + EXTRAS_OFFSET);
}

/* entry.S */
extern uint8_t runtime_start[];
void enter_stop(void);
void enter_miss(void);
void enter_stale(void);
void enter_return(void);
void enter_anew(void); /* Runs thread_run on an empty stack. */
noreturn void resume_translated(void);
noreturn void resume_natively(const struct registers *registers, const volatile uint64_t *signal_mask);
noreturn void return_from_signal(const struct kernel_ucontext *context);
void signal_entry(void); /* Leads to signal_arrive. */
void signal_restorer(void);
void signal_forwarder(void);
noreturn void unmap_and_exit(uint64_t address, uint64_t size, uint64_t status);
long clone_into(const struct registers *registers, struct thread *child);
/* Copies from or to the program's memory, with signals held. Returns how many bytes it could not. */
size_t copy_guest(void *target, const void *source, size_t size);
extern uint8_t copy_guest_access[], copy_guest_done[];
/* A word that should be readable, or 0. Without signals held, a fault is survived unless SIGSEGV is parked
 * or the thread is in a system call. */
uint64_t peek_guest(uint64_t address);
extern uint8_t peek_guest_access[], peek_guest_done[];
/* Reads a byte in place of a fetch. It gives up if a signal is or becomes pending, and a fault is the
 * program's. */
void touch_guest(uint64_t address);
extern uint8_t touch_guest_access[], touch_guest_done[];

enum gate_outcome { GATE_DONE, GATE_INTERRUPTED, GATE_NOT_STARTED };
struct gate_result {
    long value; /* After GATE_INTERRUPTED, the number of the call that goes on with it. */
    long outcome;
};
/* Makes the system call in `registers`, unless a signal is pending. */
struct gate_result gate_call(const struct registers *registers);
extern uint8_t gate_test[], gate_syscall[], gate_refuse[];

/* Called from entry.S. */
struct thread *boot_thread(uint32_t slot_index, int data_fd, int code_fd, uint32_t thread_count);
noreturn void thread_begin(struct thread *thread);
noreturn void thread_run(struct thread *thread);
noreturn void thread_stop(struct thread *thread, const struct stop *stop); /* Or what abi.h has for one. */
noreturn void child_begin(struct thread *thread, uint64_t stack_pointer);
uint64_t native_route_signal(int number, siginfo_t *info, struct kernel_ucontext *context);

/* dispatch.c: makes `registers` and the cursor those of the point. The cursor is then at the start of the
 * block's record, which the caller must finish. */
void thread_rewind(struct thread *thread, const struct block_map *map, const struct restore_point *point);
void thread_unwind(struct thread *thread); /* After the stack pointer has jumped. */

/* memory.c */
extern struct control_block *control;
void memory_start(void);
void memory_give_up_control(void);
void space_lock(struct thread *thread);
void space_unlock(void);
/* For a fork that waits for its child, as vfork does: once the child has its copy of the memory, any thread
 * may take the lock from the parent. The parent offers it before the call and reclaims it afterwards. */
bool space_offer_lock(const struct thread *parent); /* False if there is an offer in the family already. */
void space_confirm_offer(uint32_t parent_tid);      /* By the child. */
void space_reclaim_lock(struct thread *parent);
void space_unlock_for(const struct thread *dead);
void *memory_allocate(size_t size); /* Zeroed; NULL on failure. */
/* Maps another part of the file that is mapped from its start at `anchor`, over what is at `address`. */
bool memory_map_view(const void *anchor, uint64_t offset, size_t size, uint64_t address);
bool memory_is_ours(uint64_t start, uint64_t end); /* With the lock. */
uint64_t memory_own_bytes(void);                   /* Likewise. */

/* thread.c. The list, and whatever changes it, needs the lock. */
extern struct thread *threads;
struct thread *thread_create(uint32_t slot_index, struct process *process);
void thread_unlink(struct thread *thread);
void thread_destroy(struct thread *thread);
void thread_unmap_slot(struct thread *thread); /* Once it is closed. */
bool thread_overlaps(const struct thread *thread, uint64_t start, uint64_t end);
uint64_t thread_span_bytes(void); /* How far below the runtime threads have been put. */
void thread_kick(struct thread *thread, enum attention attention);
void thread_install(struct thread *thread); /* Gives the calling thread this GS base and signal stack. */
noreturn void thread_exit(struct thread *thread, uint64_t status);
struct kernel_stack thread_signal_stack(const struct thread *thread);

/* channel.c */
void channel_ring(struct thread *thread);
/* Waits until *word is no longer `busy`. False if the supervisor has gone; the thread must then leave. */
bool channel_wait(struct thread *thread, _Atomic uint32_t *word, uint32_t busy);
struct guest_reply channel_ask(struct thread *thread, struct guest_request request);
void channel_set_exit_reason(struct thread *thread, enum exit_reason exit_reason, int32_t code);
void channel_close(struct thread *thread); /* The slot must not be touched afterwards. */

/* log.c */
void log_open(struct thread *thread);
void log_submit(struct thread *thread);
void log_arm(struct thread *thread); /* Sets the limit, unless something still needs attention. */
void log_event(struct thread *thread, enum event_type type, const uint64_t *values, unsigned count);
void log_stamp(struct thread *thread); /* See preemption.h. */
/* At a safe point, from which translated code goes on: if all that is due is a stamp, puts one before the
 * unfinished record at *cursor, and moves that on. */
bool log_stamp_if_due(struct thread *thread, uint64_t *cursor);
void log_undated(struct thread *thread, enum event_type type, const uint64_t *values, unsigned count);
void log_withdraw(struct thread *thread, uint8_t *start,
                  const uint8_t *end);     /* Events in the current buffer. */
void log_make_room(struct thread *thread); /* For the call stack and a few events. Not at a hook. */
void log_state(struct thread *thread);
void log_frame_end(struct thread *thread); /* In a gap, where no return is logged. */
void log_exit(struct thread *thread, const struct block_map *map, const struct restore_point *point,
              unsigned exit);
void log_cut(struct thread *thread, const struct block_map *map, const struct restore_point *point);
void log_publish(struct thread *thread);
void log_enter_syscall(struct thread *thread);
bool log_leave_syscall(struct thread *thread); /* False if the supervisor took the buffer meanwhile. */

/* window.c */
extern struct runtime_config config;
void window_start_program(struct process *process);
void window_start_child(struct process *process);
/* For a process that has moved to another family, and for each of its threads. */
void window_resume_process(struct process *process, const struct process *previous);
void window_resume_thread(struct thread *thread, const struct thread *previous);
/* Puts the thread in the phase and mode that are due. False if it has changed mode, or needs attention. */
bool window_follow(struct thread *thread);
void window_settle(struct thread *thread);  /* Adds its count to its process's. */
void window_restate(struct thread *thread); /* At the start of a buffer. */
/* In between, the thread does not count as being recorded: it may end there, or sleep through a gap. */
void window_enter_syscall(struct thread *thread);
void window_leave_syscall(struct thread *thread);
uint64_t window_limit(const struct thread *thread);
void window_set_inside(struct thread *thread, bool inside);
bool window_pass_gate(struct thread *thread, unsigned gates); /* Returns whether it opened or closed. */
uint64_t window_varying_units(const struct thread *thread, const struct variance *variance);

/* frames.c */
bool frame_is_gone(const struct thread *thread, uint64_t slot, uint64_t stack_pointer);
bool frame_is_unwound(const struct thread *thread, uint64_t slot, uint64_t return_pc);
void frames_push(struct thread *thread, uint64_t slot, uint64_t return_pc);
void frames_unwind(struct thread *thread);
/* The call whose frame holds that byte of the stack, or NULL. */
const struct shadow_frame *frames_find_owner(struct thread *thread, uint64_t address);
void frames_log(struct thread *thread);
void frames_inherit(struct thread *child, struct thread *parent);

/* hook.c */
bool hook_run(struct thread *thread, const struct hook *hook); /* False if the thread has to change mode. */
uint64_t hook_argument(const struct thread *thread, unsigned number);
struct awaited *hook_await(struct thread *thread, const struct hook *hook); /* NULL if too many are. */
void hooks_return(struct thread *thread);
void hooks_unwind(struct thread *thread); /* Gives up the calls that the stack pointer has passed. */
bool hooks_in_allocator(struct thread *thread);
void hooks_inherit(struct thread *child, struct thread *parent);

/* heap.c */
void heap_enter(struct thread *thread, const struct hook *hook);
void heap_leave(struct thread *thread, const struct awaited *call);
void heap_keep_logged(struct thread *thread); /* Something may refer to the blocks that live now. */
void heap_before_syscall(struct thread *thread, uint32_t number);
void heap_after_syscall(struct thread *thread, uint32_t number, long result);

/* table.c: guest pc to entry, in the thread's mode. The last two need the lock. */
bool table_select(struct thread *thread, unsigned mode);             /* False if there is no memory for it. */
uint64_t table_find(const struct thread *thread, uint64_t guest_pc); /* 0 if there is none. */
bool table_insert(const struct thread *thread, uint64_t guest_pc, uint64_t entry);
void table_remove(uint64_t start, uint64_t end); /* In every mode. */

/* code.c */
struct code {
    uint64_t address; /* 0 if the thread has something else to do first, such as take a fault. */
    bool is_entry;
};
struct code code_find(struct thread *thread, bool direct);
void code_forget(struct thread *thread, uint64_t start, uint64_t end, bool unmapping); /* With the lock. */
void code_unmap_arenas(void); /* Once every thread has left. */
unsigned code_arena_count(void);
bool code_overlaps_arena(uint64_t start, uint64_t end);
/* The point of the translated instruction at `cache_pc`, or NULL. Safe in a signal handler. */
const struct restore_point *code_find_point(uint64_t cache_pc, const struct block_map **map);
const struct block_map *code_find_map(uint32_t log_id); /* Or NULL. */
struct code code_skip_hooks(struct code code);

/* signal.c: from the kernel to `pending`. */
void signal_arrive(int number, siginfo_t *info, struct kernel_ucontext *context);
void signal_aim_at_runtime(struct thread *thread, mcontext_t *machine); /* At enter_anew. */
bool signal_fault_is_pending(const struct thread *thread);
bool address_is_canonical(struct thread *thread, uint64_t address);
/* Makes a SIGSEGV pending as the kernel would; `code` is SEGV_* for a failed fetch, or SI_KERNEL. */
void signal_raise_fault(struct thread *thread, int code, uint64_t address);
void registers_from_context(struct registers *registers, const mcontext_t *machine);
void registers_to_context(mcontext_t *machine, const struct registers *registers);

/* signal_frame.c: from `pending` to the program's handler, and back. */
void signals_deliver(struct thread *thread);
noreturn void signal_return(struct thread *thread);

/* signal_action.c */
void actions_adopt(struct process *process);
void actions_set_init(struct process *process, bool is_init);
void actions_inherit(struct process *child, const struct process *parent, uint64_t clone_flags);
void action_install(const struct process *process, int number);
void actions_prepare_exec(const struct process *process);
void actions_after_failed_exec(const struct process *process);
void actions_hand_back(const struct process *process); /* With the lock, once its last thread has left. */
bool action_has_handler(const struct kernel_sigaction *action);
bool action_is_fatal_by_default(int number);
long call_sigaction(struct thread *thread);
long call_sigaltstack(struct thread *thread);
bool signal_stack_holds(const struct thread *thread, uint64_t stack_pointer);
long signal_stack_set(struct thread *thread, struct kernel_stack stack);

/* syscall.c */
noreturn void syscall_run(struct thread *thread, const struct block_map *map,
                          const struct restore_point *point, const struct stop *stop);
uint64_t syscall_argument(const struct thread *thread, unsigned number);
/* What a handler returns if the thread has to go on natively from before the call. */
struct gate_result syscall_decline(struct thread *thread, enum native_cause cause);

/* The thread sees to whatever needs its attention, and comes to the call again. */
static inline struct gate_result syscall_postpone(const struct thread *thread)
{
    return (struct gate_result){(long)thread->registers.general[REGISTER_RAX], GATE_NOT_STARTED};
}

static inline struct gate_result syscall_done(long value)
{
    return (struct gate_result){value, GATE_DONE};
}

/* syscall_memory.c, syscall_process.c and sandbox.c */
struct gate_result call_mapping(struct thread *thread);
struct gate_result call_process_madvise(struct thread *thread);
struct gate_result call_detach_segment(struct thread *thread);
struct gate_result call_break(struct thread *thread);
void process_discard(struct process *process); /* Of a child that has gone from this address space. */
void log_spawn(struct thread *thread);
struct gate_result call_clone(struct thread *thread);
struct gate_result call_exec(struct thread *thread);
struct gate_result call_exit(struct thread *thread);
struct gate_result call_set_user(struct thread *thread);
struct gate_result call_seccomp(struct thread *thread);
struct gate_result call_set_limit(struct thread *thread);
struct gate_result call_lock_all(struct thread *thread);
bool sandbox_forbids_injection(void);
bool sandbox_may_trap(void); /* Whether a filter that the program has installed may raise SIGSYS. */

/* native.c */
void native_request(struct thread *thread, enum native_cause cause); /* Takes effect in thread_run. */
noreturn void native_leave(struct thread *thread);
noreturn void native_probe(struct thread *thread);

#pragma GCC visibility pop

#endif

/* thread.h: a thread of the program, and its part of the address space:
 *
 *     struct thread_arrays | signal stack | runtime stack | struct guest_thread | struct thread_slot |
 * buffers
 *     <------------------------------- private ------------------------------->   <-------- shared -------->
 */
#ifndef FURROW_GUEST_RUNTIME_CORE_THREAD_H
#define FURROW_GUEST_RUNTIME_CORE_THREAD_H

#include "arch/x86_64/registers.h"
#include "guest/abi/abi.h"
#include "guest/abi/hook.h"
#include "guest/runtime/core/process.h"

#include <stdnoreturn.h>

enum {
    RUNTIME_STACK_BYTES = 64 << 10,
    SIGNAL_STACK_BYTES = 64 << 10,
    MAX_FRAMES = (UINT16_MAX + 1) / FRAME_DEPTH_STEP,
};

/* How far the hooks of the instruction at the thread's pc have got, so that none of them runs twice. Each is
 * that pc, or else says nothing. */
struct hook_progress {
    uint64_t hooked_pc;    /* All have run, but the instruction has yet to finish. */
    uint64_t triggered_pc; /* Its triggers have acted on the process, and the thread is changing mode. */
};

struct guest_thread {
    /* Translated code and entry.S use these, at the offsets that abi.h gives and explains. */
    uint64_t spill[16];
    uint64_t table, enter_stop, enter_miss, fs_base, gs_base, ordered;
    struct guest_thread *self;
    uint64_t stack, resume;
    volatile uint64_t pending_count;
    struct registers registers; /* The program's, while the runtime runs. */
    uint64_t enter_stale, enter_return;
    const struct branch_table *table_state;
    uint64_t awaited_return, count, depth, noted, scratch;
    volatile uint64_t refuses_call;
    uint64_t data_address, data_is_left;
    struct data_request data_request;
    uint64_t staging[8], vector_spill[8];
    struct awaited_call noted_call;
    struct freeing_call latest_free; /* Its address is 0 once an allocation has followed it. */
    uint64_t heap_is_plain;

    /* With the registers, these say where the program is. */
    struct hook_progress hook_progress;
    int16_t broken_call; /* As in struct thread_origin, until the call has been made again. */

    struct guest_thread *next, *previous;
    struct guest_process *process;
    uint32_t slot_index, slot_serial, area_bytes;
    int32_t tid;
    uint64_t clone_flags; /* That made it. */
    bool closed;          /* The slot has been given up. Changes with the lock. */
    bool is_spawning;     /* It is in a clone call, with its signals blocked. */

    /* Room for the state of other modules, which starts as zeros; see THREAD_STATE. */
    struct {
        uint64_t log[3], ring[5], preemption[5], table[1], window[3], awaited[3], frames[6], stack_switch[6],
            hooks[8], owned_blocks[2], channel[1], halt[1], clone[1], alt_stack[3], mask[84], arrival[226];
    } modules;
};

/* Large state, right below a thread's stacks. Few of its pages are ever touched, and it is too small for a
 * huge page. */
struct thread_arrays {
    uint64_t awaited_calls[120 << 10], marker_sites[3 << 10], recent_allocations[16 << 10];
    uint64_t listed_frames[MAX_FRAMES];
    /* Translated code uses these two. abi.h explains the gap. */
    uint64_t passes[MAX_PASS_COUNTERS], gap[72];
    struct shadow_frame frames[MAX_FRAMES];
    uint64_t rest_of_page[440];
};

enum { ARRAYS_OFFSET = -(int)sizeof(struct thread_arrays) - SIGNAL_STACK_BYTES - RUNTIME_STACK_BYTES };

/* As MODULE_STATE. */
#define THREAD_STATE(accessor, tag, room) MODULE_STATE(accessor, tag, guest_thread, self->modules.room)
#define THREAD_ARRAY(accessor, tag, room) MODULE_STATE(accessor, tag, guest_thread, thread_arrays(self)->room)

static inline struct thread_slot *thread_slot(const struct guest_thread *thread)
{
    return (struct thread_slot *)((uint8_t *)thread + THREAD_SLOT);
}

static inline struct thread_arrays *thread_arrays(const struct guest_thread *thread)
{
    return (struct thread_arrays *)((uint8_t *)thread + ARRAYS_OFFSET);
}

/* The calling thread, which must have been installed and must not have gone native. */
static inline struct guest_thread *thread_self(void)
{
    struct guest_thread *thread;
    __asm__("mov %%gs:%c1, %0" : "=r"(thread) : "i"(THREAD_SELF));
    return thread;
}

static inline uint64_t syscall_argument(const struct guest_thread *thread, unsigned number)
{
    static const uint8_t places[] = {REGISTER_RDI, REGISTER_RSI, REGISTER_RDX,
                                     REGISTER_R10, REGISTER_R8,  REGISTER_R9};
    return thread->registers.general[places[number]];
}

/* At a function's first instruction. */
static inline uint64_t function_argument(const struct guest_thread *thread, unsigned number)
{
    return number == 3 ? thread->registers.general[REGISTER_RCX] : syscall_argument(thread, number);
}

/* All threads of the address space. The list, and whatever changes it, needs the lock, unless the runtime is
 * booting. */
extern struct guest_thread *threads;
struct guest_thread *thread_create(uint32_t slot_index, struct guest_process *process); /* Or NULL. */
void thread_unlink(struct guest_thread *thread);
void thread_destroy(struct guest_thread *thread);
void thread_unmap_slot(struct guest_thread *thread); /* Once it is closed. */
bool threads_overlap(uint64_t start, uint64_t end);
uint64_t threads_own_bytes(void);

void thread_install(
    struct guest_thread *thread);            /* Gives the calling thread this GS base and signal stack. */
struct guest_thread *thread_find_self(void); /* Asks the kernel. NULL for a thread that runs natively. */
struct kernel_stack thread_signal_stack(const struct guest_thread *thread); /* The runtime's own. */
bool thread_is_vfork_child(const struct guest_thread *thread);
/* Makes any thread stop at its next safe point. */
void thread_request_attention(struct guest_thread *thread, enum attention attention);
noreturn void thread_exit(struct guest_thread *thread, bool keeps_area, uint64_t status);

#endif

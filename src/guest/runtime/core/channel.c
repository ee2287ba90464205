#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/memory.h"

#include <linux/futex.h>
#include <time.h>

/* A translation takes a few microseconds, a yield one, and a futex twenty to wake an idle core. Spinning on
 * `pause` for longer would keep the supervisor off the processor on a busy machine. */
enum {
    PAUSING_TICKS = 1 << 15,
    WAIT_SPINS = 100,
    SLOW_YIELD_TICKS = 1 << 21,
    LIFE_CHECK_NS = 100 * 1000 * 1000
};

struct channel_state {
    bool is_broken;
};
THREAD_STATE(channel_of, channel_state, channel)

void channel_notify(struct guest_thread *thread)
{
    control->ready_slots[thread->slot_index / 64] |= UINT64_C(1) << thread->slot_index % 64;
    if (control->server_asleep && atomic_exchange(&control->server_asleep, 0))
        LINUX(SYS_futex, &control->server_asleep, FUTEX_WAKE, 1);
}

static void yield(void)
{
    uint64_t start = __builtin_ia32_rdtsc();
    LINUX(SYS_sched_yield);
    if (__builtin_ia32_rdtsc() - start > SLOW_YIELD_TICKS)
        control->slow_yield = control->crowded = true;
}

bool channel_wait(struct guest_thread *thread, _Atomic uint32_t *word, uint32_t busy)
{
    struct thread_slot *slot = thread_slot(thread);
    for (uint64_t start = __builtin_ia32_rdtsc();
         *word == busy && !control->crowded && __builtin_ia32_rdtsc() - start < PAUSING_TICKS;)
        __builtin_ia32_pause();
    for (unsigned spins = 0; *word == busy; spins++) {
        if (channel_of(thread)->is_broken || slot->is_abandoned || !(control->server & FUTEX_TID_MASK)) {
            channel_of(thread)->is_broken = true;
            thread_request_attention(thread, ATTENTION_LEAVE);
            return false;
        }
        if (spins < WAIT_SPINS && !control->crowded) {
            yield();
            continue;
        }
        struct timespec patience = {.tv_nsec = LIFE_CHECK_NS};
        slot->thread_asleep = true;
        LINUX(SYS_futex, word, FUTEX_WAIT, busy, &patience);
        slot->thread_asleep = false;
    }
    return true;
}

static void post(struct guest_thread *thread, const struct guest_request *request)
{
    thread_slot(thread)->request = *request;
    thread_slot(thread)->has_request = true;
    channel_notify(thread);
}

struct guest_reply channel_ask(struct guest_thread *thread, struct guest_request request)
{
    ASSERT(!thread->closed);
    post(thread, &request);
    if (!channel_wait(thread, &thread_slot(thread)->has_request, true))
        return (struct guest_reply){.kind = REPLY_REFUSED};
    return thread_slot(thread)->reply;
}

bool channel_is_broken(const struct guest_thread *thread)
{
    return channel_of(thread)->is_broken;
}

void channel_set_exit_reason(struct guest_thread *thread, enum exit_reason reason, int32_t code)
{
    struct thread_slot *slot = thread_slot(thread);
    slot->exit_code = code;
    slot->exit_pc = thread->registers.pc;
    slot->exit_reason = reason;
}

void channel_request_native(struct guest_thread *thread, enum native_cause cause)
{
    if (thread_slot(thread)->exit_reason != EXIT_REASON_NATIVE)
        channel_set_exit_reason(thread, EXIT_REASON_NATIVE, cause);
    thread_request_attention(thread, ATTENTION_LEAVE);
}

void channel_close(struct guest_thread *thread)
{
    ASSERT(space_is_locked() && !thread->closed);
    thread->closed = true;
    post(thread, &(struct guest_request){.kind = REQUEST_END});
}

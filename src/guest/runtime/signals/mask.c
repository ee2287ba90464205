/* mask.c: keeps the kernel's signal mask in step with the program's. A signal may arrive between any
 * two statements here; `mask_in_transit` has the mask for one that arrives half way through a change. */
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/core/assertion.h"

#define NO_MASK UINT64_MAX /* No real mask blocks SIGKILL. */

static void change_real_mask(int how, uint64_t signals, volatile uint64_t *old)
{
    LINUX(SYS_rt_sigprocmask, how, &signals, old, SIGNAL_SET_BYTES);
}

/* `real` counts only if the kernel's mask is not being changed. */
static uint64_t program_mask(const struct guest_thread *thread, uint64_t real)
{
    const struct mask_state *state = mask_of(thread);
    if (state->held)
        return state->mask;
    if (state->mask_in_transit != NO_MASK)
        real = state->mask_in_transit;
    return (real | state->opened) & ~state->closed;
}

void signals_hold(struct guest_thread *thread)
{
    struct mask_state *state = mask_of(thread);
    change_real_mask(SIG_SETMASK, ~FAULT_SIGNALS, &state->mask_in_transit);
    state->mask = program_mask(thread, 0);
    state->held = true;
    state->mask_in_transit = NO_MASK;
}

void mask_hold_on_return(struct guest_thread *thread, struct kernel_ucontext *context)
{
    struct mask_state *state = mask_of(thread);
    state->mask = program_mask(thread, context->mask);
    state->held = true;
    context->mask = ~FAULT_SIGNALS;
}

void signals_release(struct guest_thread *thread)
{
    ASSERT(signals_are_held(thread));
    struct mask_state *state = mask_of(thread);
    uint64_t mask = state->mask & ~signal_bit(SIGKILL);
    state->parked = 0; /* From here on, mask_defer asks for attention. */
    state->parked = thread->process->thread_count > 1 ? state->deferred[TO_PROCESS] & mask : 0;
    state->opened = state->in_call ? 0 : mask & FAULT_SIGNALS & ~state->parked;
    state->closed = 0;
    state->must_reopen = state->in_call;
    state->mask_in_transit = mask;
    state->held = false;
    if (thread->pending_count)
        state->held = true;
    else
        change_real_mask(SIG_SETMASK, mask & ~state->opened, NULL);
    state->mask_in_transit = NO_MASK;
    if (state->held)
        signals_hold(thread); /* The mask may have been set just after a signal came. */
    else
        mask_give_back(thread, ~state->opened);
}

void mask_start(struct guest_thread *thread, uint64_t mask)
{
    mask_of(thread)->held = true;
    mask_set(thread, mask);
}

uint64_t mask_get(const struct guest_thread *thread)
{
    ASSERT(signals_are_held(thread));
    return mask_of(thread)->mask;
}

void mask_set(struct guest_thread *thread, uint64_t mask)
{
    ASSERT(signals_are_held(thread));
    mask_of(thread)->mask = mask;
}

void mask_note_call_mask(struct guest_thread *thread, uint64_t mask)
{
    mask_of(thread)->has_call_mask = true;
    mask_of(thread)->call_mask = mask;
}

void mask_drop_call_mask(struct guest_thread *thread)
{
    mask_of(thread)->has_call_mask = false;
}

uint64_t mask_for_handler(const struct guest_thread *thread)
{
    return mask_of(thread)->has_call_mask ? mask_of(thread)->call_mask : mask_get(thread);
}

void signals_block_all(void)
{
    change_real_mask(SIG_SETMASK, UINT64_MAX, NULL);
}

/* Many sandboxes allow only the second call. */
void signal_queue(struct guest_thread *thread, const siginfo_t *info)
{
    long pid = LINUX(SYS_getpid), tid = thread ? thread->tid : LINUX(SYS_gettid);
    if (LINUX(SYS_rt_tgsigqueueinfo, pid, tid, info->si_signo, info) < 0)
        LINUX(SYS_tgkill, pid, tid, info->si_signo);
}

/* The kernel takes any sender and code from a thread that names itself, and still queues for the process. */
static void queue_for_process(struct guest_thread *thread, const siginfo_t *info)
{
    if (LINUX(SYS_rt_sigqueueinfo, thread->tid, info->si_signo, info) < 0)
        signal_queue(thread, info);
}

static uint8_t *deferred_info(struct guest_thread *thread, enum addressee addressee, int number)
{
    unsigned place = 0;
    for (uint64_t lower = FAULT_SIGNALS & (signal_bit(number) - 1); lower; lower &= lower - 1)
        place++;
    return mask_of(thread)->infos[addressee][place];
}

bool mask_defer(struct guest_thread *thread, const siginfo_t *info)
{
    struct mask_state *state = mask_of(thread);
    uint64_t bit = signal_bit(info->si_signo);
    if (!(program_mask(thread, 0) & FAULT_SIGNALS & bit))
        return false;
    enum addressee addressee = info->si_code == SI_TKILL || info->si_code > 0 ? TO_THREAD : TO_PROCESS;
    if (!(state->deferred[addressee] & bit))
        memcpy(deferred_info(thread, addressee, info->si_signo), info, KERNEL_SIGINFO_BYTES);
    state->deferred[addressee] |= bit;
    if (state->stays_open) /* The thread must not sleep on a signal that another may be waiting for. */
        thread->refuses_call = true;
    /* Holding signals brings a parked one back, and releasing them parks it again. Attention for that would
     * never end. */
    if (!(state->parked & bit))
        thread_request_attention(thread, ATTENTION_LOOK_UP);
    return true;
}

void mask_give_back(struct guest_thread *thread, uint64_t signals)
{
    for (enum addressee addressee = 0; addressee < ADDRESSEES; addressee++) {
        for (uint64_t left = mask_of(thread)->deferred[addressee] & signals; left; left &= left - 1) {
            int number = __builtin_ctzll(left) + 1;
            siginfo_t info = {0};
            memcpy(&info, deferred_info(thread, addressee, number), KERNEL_SIGINFO_BYTES);
            mask_of(thread)->deferred[addressee] &= ~signal_bit(number);
            if (addressee == TO_THREAD)
                signal_queue(thread, &info);
            else
                queue_for_process(thread, &info);
        }
    }
}

void mask_discard(struct guest_thread *thread, int number)
{
    for (enum addressee addressee = 0; addressee < ADDRESSEES; addressee++)
        mask_of(thread)->deferred[addressee] &= ~signal_bit(number);
}

static void end_open_call(struct guest_thread *thread)
{
    mask_of(thread)->stays_open = false;
    thread->refuses_call = false;
}

bool mask_enter_call_open(struct guest_thread *thread)
{
    mask_enter_call(thread, CALL_INDIFFERENT, false);
    mask_of(thread)->stays_open = true;
    if (mask_waiting(thread))
        end_open_call(thread);
    return mask_of(thread)->stays_open;
}

void mask_apply_for_call(struct guest_thread *thread, uint64_t also_blocked, uint64_t kept_open)
{
    struct mask_state *state = mask_of(thread);
    uint64_t open = kept_open & ~mask_waiting(thread);
    uint64_t closed = also_blocked & ~(state->opened | state->parked | open);
    state->must_reopen = true;
    state->closed = closed;
    change_real_mask(SIG_BLOCK, (state->opened & ~open) | closed, NULL);
    state->opened &= open;
    mask_give_back(thread, ~open);
}

void mask_leave_call(struct guest_thread *thread)
{
    struct mask_state *state = mask_of(thread);
    state->in_call = false;
    end_open_call(thread);
    if (!state->must_reopen)
        return;
    state->parked = 0;
    change_real_mask(SIG_UNBLOCK, FAULT_SIGNALS, &state->mask_in_transit);
    state->opened = program_mask(thread, 0) & FAULT_SIGNALS;
    state->closed = 0;
    state->mask_in_transit = NO_MASK;
}

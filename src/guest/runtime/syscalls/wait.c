/* wait.c: a handler that interrupts a call such as ppoll starts from the mask that the call was given,
 * and returns to the thread's own. The kernel shows the runtime only the second, so the first is read from
 * the call's arguments. */
#include "guest/runtime/syscalls/wait.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/arrival.h"
#include "guest/runtime/signals/mask.h"

/* From linux/io_uring.h of Linux 6.13. */
enum {
    URING_ENTER_WAITS = 1 << 0,
    URING_ENTER_EXTENDED = 1 << 3,
    URING_ENTER_BY_INDEX = 1 << 4,
    URING_ENTER_IN_REGION = 1 << 6,
    URING_REGISTER_REGION = 34,
    URING_REGION_IS_FOR_WAITS = 1,
    URING_REGION_MAP_OFFSET = 0x20000000,
    URING_WAIT_MASK_OFFSET = 24,
};

enum { MAX_WAIT_REGIONS = 256, NO_FD = -1 };

/* Where the program keeps the arguments of a ring's waits. The latest ones are remembered. */
static struct wait_region {
    uint64_t address;
    int32_t fd, tid;
} wait_regions[MAX_WAIT_REGIONS];
static _Atomic unsigned wait_region_count;

static const struct waiting_call {
    uint16_t number;
    uint8_t argument;
    bool is_indirect;   /* The argument points to the mask's address. */
    bool hides_signals; /* It may report what it has done instead of EINTR. */
} waiting_calls[] = {
    {SYS_rt_sigsuspend, 0, false, false}, {SYS_ppoll, 3, false, false},
    {SYS_pselect6, 5, true, false},       {SYS_epoll_pwait, 4, false, false},
    {SYS_epoll_pwait2, 4, false, false},  {SYS_io_pgetevents, 5, true, true},
    {SYS_io_uring_enter, 4, false, true},
};

static const struct waiting_call *find_call(const struct guest_thread *thread, uint32_t number)
{
    if (number == SYS_io_uring_enter &&
        !((syscall_argument(thread, 3) & URING_ENTER_WAITS) && (uint32_t)syscall_argument(thread, 2)))
        return NULL;
    for (unsigned i = 0; i < sizeof waiting_calls / sizeof *waiting_calls; i++)
        if (waiting_calls[i].number == number)
            return &waiting_calls[i];
    return NULL;
}

bool wait_may_replace_mask(const struct guest_thread *thread, uint32_t number)
{
    return find_call(thread, number);
}

/* With signals held. 0 if it cannot be read. */
static uint64_t read_word(struct guest_thread *thread, uint64_t address)
{
    return address ? guest_peek(thread, address) : 0;
}

static void add_region(const struct guest_thread *thread, uint64_t fd, uint64_t address)
{
    wait_regions[wait_region_count++ % MAX_WAIT_REGIONS] =
        (struct wait_region){address, (int32_t)fd, thread->tid};
}

/* The program either brings the region's memory, or maps the kernel's afterwards. */
static void note_registration(struct guest_thread *thread)
{
    uint64_t request = syscall_argument(thread, 2);
    bool by_index = (int32_t)syscall_argument(thread, 1) < 0;
    signals_hold(thread);
    uint64_t address = read_word(thread, read_word(thread, request));
    if (address && (read_word(thread, request + sizeof(uint64_t)) & URING_REGION_IS_FOR_WAITS))
        add_region(thread, by_index ? (uint64_t)NO_FD : syscall_argument(thread, 0), address);
}

/* A ring that goes by another descriptor or by an index is taken to be the thread's latest, or the latest. */
static uint64_t find_region(const struct guest_thread *thread)
{
    bool by_index = syscall_argument(thread, 3) & URING_ENTER_BY_INDEX;
    uint64_t own = 0, any = 0;
    for (unsigned count = wait_region_count, age = 1; age <= count && age <= MAX_WAIT_REGIONS; age++) {
        const struct wait_region *region = &wait_regions[(count - age) % MAX_WAIT_REGIONS];
        if (!by_index && region->fd == (int32_t)syscall_argument(thread, 0))
            return region->address;
        own = own || region->tid != thread->tid ? own : region->address;
        any = any ? any : region->address;
    }
    return own ? own : any;
}

static uint64_t find_mask(struct guest_thread *thread, const struct waiting_call *call)
{
    uint64_t argument = syscall_argument(thread, call->argument);
    uint64_t flags = call->number == SYS_io_uring_enter ? syscall_argument(thread, 3) : 0;
    if (!(flags & URING_ENTER_EXTENDED))
        return call->is_indirect ? read_word(thread, argument) : argument;
    if (!(flags & URING_ENTER_IN_REGION))
        return read_word(thread, argument);
    uint64_t region = find_region(thread);
    return region ? read_word(thread, region + argument + URING_WAIT_MASK_OFFSET) : 0;
}

/* A signal that the thread's own mask blocks can only have come under the call's, even if that is not found.
 */
static void note_waiting_mask(struct guest_thread *thread, const struct waiting_call *call, long result,
                              int signal)
{
    uint64_t address = find_mask(thread, call), bit = signal_bit(signal), mask = 0;
    bool is_known =
        address && !guest_copy(thread, &mask, (const void *)address, sizeof mask) && !(mask & bit);
    if ((mask_get(thread) & bit) || (is_known && (result == -EINTR || call->hides_signals)))
        mask_note_call_mask(thread, is_known ? mask : mask_get(thread) & ~bit);
}

static bool is_ignored(const struct guest_thread *thread, int signal)
{
    const struct guest_process *process = thread->process;
    uint64_t handler = action_get(process, signal)->handler;
    return handler == (uint64_t)SIG_IGN || (handler == (uint64_t)SIG_DFL && process->is_init);
}

static bool all_pending_are_ignored(const struct guest_thread *thread)
{
    for (unsigned i = 0; i < thread->pending_count; i++)
        if (pending_at(thread, i)->is_fault || !is_ignored(thread, pending_at(thread, i)->info.si_signo))
            return false;
    return true;
}

/* Unless it is blocked, such a signal kills as it is sent, so no call can take it. But the runtime catches
 * it. */
static bool kills_when_sent(const struct guest_thread *thread, int signal)
{
    uint64_t dumping =
        FAULT_SIGNALS | signal_bit(SIGQUIT) | signal_bit(SIGABRT) | signal_bit(SIGXCPU) | signal_bit(SIGXFSZ);
    return action_get(thread->process, signal)->handler == (uint64_t)SIG_DFL &&
           action_is_fatal_by_default(signal) && !(dumping & signal_bit(signal));
}

static bool finish_sigtimedwait(struct guest_thread *thread, int signal)
{
    if (!kills_when_sent(thread, signal) && !is_ignored(thread, signal))
        return true;
    signals_hold(thread);
    if (mask_get(thread) & signal_bit(signal))
        return true;
    siginfo_t info = {.si_signo = signal};
    if (syscall_argument(thread, 1))
        guest_copy(thread, &info, (const void *)syscall_argument(thread, 1), sizeof info);
    signal_queue(thread, &info);
    return false;
}

/* Reading the descriptor looks like any other read, so the kernel has to do the killing. */
static void finish_signalfd(struct guest_thread *thread)
{
    signals_hold(thread);
    uint64_t unblocked = read_word(thread, syscall_argument(thread, 1)) & ~mask_get(thread);
    space_lock(thread);
    for (int signal = 1; signal <= LAST_SIGNAL; signal++)
        if ((unblocked & signal_bit(signal)) && kills_when_sent(thread, signal))
            action_leave_to_kernel(thread->process, signal);
    space_unlock();
}

static bool finish_success(struct guest_thread *thread, uint32_t number, long result)
{
    if (number == SYS_rt_sigtimedwait && result > 0 && result <= LAST_SIGNAL)
        return finish_sigtimedwait(thread, (int)result);
    if (number == SYS_signalfd || number == SYS_signalfd4)
        finish_signalfd(thread);
    if (number == SYS_io_uring_register && (syscall_argument(thread, 1) & INT32_MAX) == URING_REGISTER_REGION)
        note_registration(thread);
    if (number == SYS_mmap && syscall_argument(thread, 5) == URING_REGION_MAP_OFFSET)
        add_region(thread, syscall_argument(thread, 4), (uint64_t)result);
    return true;
}

/* The signal that woke the thread may be with another that blocks it, and is about to pass it on. */
static bool lost_race_for_signal(struct guest_thread *thread, uint32_t number)
{
    if (number != SYS_rt_sigtimedwait || thread->process->thread_count == 1)
        return false;
    signals_hold(thread);
    return read_word(thread, syscall_argument(thread, 0)) & FAULT_SIGNALS;
}

bool wait_finish_call(struct guest_thread *thread, uint32_t number, long result)
{
    int signal = call_ending_signal(thread);
    const struct waiting_call *call = signal && thread->pending_count ? find_call(thread, number) : NULL;
    if (call)
        note_waiting_mask(thread, call, result, signal);
    if (result == -EINTR && number != SYS_close &&
        (signal ? all_pending_are_ignored(thread) : lost_race_for_signal(thread, number)))
        return false;
    return linux_failed(result) || finish_success(thread, number, result);
}

/* heap.c: a gap may last for hours, and most blocks are soon released. So an allocation is withdrawn from the
 * log if its block is released while the same buffer is current, and no thread was recorded meanwhile. */
#include "guest/runtime/windows/heap.h"
#include "guest/runtime/core/alt_stack.h"
#include "guest/runtime/log/frames.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/log/ring.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/windows/owned_blocks.h"
#include "guest/runtime/windows/window.h"

enum { RECENT_ALLOCATIONS = 4096 };

/* A cache, by address, of the allocations that can still be withdrawn. */
struct recent_allocations {
    struct recent_allocation {
        uint64_t address, openings;
        uint32_t buffer_number, start, end; /* Of its events. */
        uint32_t release;                   /* Where a reallocation that is under way has logged one, or 0. */
    } places[RECENT_ALLOCATIONS];
};
THREAD_ARRAY(recent_of, recent_allocations, recent_allocations)

static struct recent_allocation *recent_place(struct guest_thread *thread, uint64_t address)
{
    return &recent_of(thread)->places[(address * TABLE_HASH_FACTOR >> 24) % RECENT_ALLOCATIONS];
}

void heap_keep_logged(struct guest_thread *thread)
{
    window_count_opening(thread);
}

void heap_prepare_to_resume(struct guest_thread *thread)
{
    thread->heap_is_plain =
        logs_instructions(thread) && !thread->ordered && !config.may_be_dropped && !owned_blocks_have_heaps();
}

static void log_heap_event(struct guest_thread *thread, enum event_type type, const void *fields, size_t size)
{
    (thread->ordered ? log_event : log_undated)(thread, type, fields, size);
}

static void log_allocation(struct guest_thread *thread, uint64_t address, uint64_t size,
                           enum allocator allocator)
{
    uint64_t openings = window_openings(thread);
    uint8_t *start = log_cursor(thread);
    if (!logs_instructions(thread) || config.may_be_dropped)
        frames_log(thread);
    log_heap_event(thread, EVENT_ALLOCATE,
                   FIELDS(allocation_event, .address = address, .size = size, .allocator = allocator,
                          .return_pc = thread->registers.pc));
    if (allocator == ALLOCATOR_UNDONE) /* It takes more than its first events to withdraw it now. */
        recent_place(thread, address)->address = 0;
    else if ((uint32_t)openings == 0 && allocator < ALLOCATOR_MMAP)
        *recent_place(thread, address) =
            (struct recent_allocation){address,
                                       openings,
                                       ring_buffer_number(thread),
                                       (uint32_t)(start - log_start(thread)),
                                       (uint32_t)(log_cursor(thread) - log_start(thread)),
                                       0};
}

static struct recent_allocation *find_recent(struct guest_thread *thread, uint64_t address)
{
    struct recent_allocation *recent = logs_instructions(thread) ? NULL : recent_place(thread, address);
    return recent && recent->address == address && recent->buffer_number == ring_buffer_number(thread) &&
                   recent->openings == window_openings(thread)
               ? recent
               : NULL;
}

static void withdraw(struct guest_thread *thread, struct recent_allocation *recent)
{
    log_withdraw(thread, log_start(thread) + recent->start, log_start(thread) + recent->end);
    recent->address = 0;
}

/* Another thread may have released a recent block and got the address anew, so with threads the release is
 * logged all the same. */
static void log_free(struct guest_thread *thread, uint64_t address)
{
    struct recent_allocation *recent = find_recent(thread, address);
    if (recent)
        withdraw(thread, recent);
    if (!recent || thread->ordered)
        log_heap_event(thread, EVENT_RELEASE, FIELDS(release_event, .address = address));
}

/* Waiting for the return of every free would slow programs down. So a call counts as part of the latest if
 * another function frees the same block, while the return address of the latest is still close above. */
static bool is_forwarded(struct guest_thread *thread, uint64_t address)
{
    enum { FORWARDER_FRAME_BYTES = 256 };
    const struct freeing_call *latest = &thread->latest_free;
    return latest->address == address && latest->function != thread->registers.pc &&
           latest->call.slot - thread->registers.general[REGISTER_RSP] <= FORWARDER_FRAME_BYTES &&
           guest_peek(thread, latest->call.slot) == latest->call.return_pc;
}

static void enter_free(struct guest_thread *thread, uint64_t address)
{
    if (is_forwarded(thread, address))
        return;
    uint64_t slot = thread->registers.general[REGISTER_RSP];
    thread->latest_free =
        (struct freeing_call){address, thread->registers.pc, {slot, guest_peek(thread, slot)}};
    owned_blocks_remove(thread, address);
    log_free(thread, address);
}

/* A hook may log only a few events. Returns whether these were all. */
static bool free_owned_blocks(struct guest_thread *thread, uint64_t heap)
{
    enum { BLOCKS_A_STOP = 16 };
    for (unsigned i = 0; i < BLOCKS_A_STOP; i++) {
        uint64_t address = owned_blocks_take_any(thread, heap);
        if (!address)
            return true;
        log_free(thread, address);
    }
    return false;
}

/* The call may fail, so nothing is withdrawn before its result is known. */
static void begin_reallocation(struct guest_thread *thread, uint64_t address)
{
    struct recent_allocation *recent = find_recent(thread, address);
    if (recent)
        recent->release = (uint32_t)(log_cursor(thread) - log_start(thread));
    log_heap_event(thread, EVENT_RELEASE, FIELDS(release_event, .address = address));
}

static void end_reallocation(struct guest_thread *thread, uint64_t address)
{
    struct recent_allocation *recent = find_recent(thread, address);
    if (recent && recent->release && !thread->ordered)
        log_withdraw(thread, log_start(thread) + recent->release,
                     log_start(thread) + recent->release + LOG_HEADER_BYTES);
    if (recent && recent->release)
        withdraw(thread, recent);
}

static uint64_t product(uint64_t left, uint64_t right)
{
    uint64_t result;
    return __builtin_mul_overflow(left, right, &result) ? UINT64_MAX : result;
}

static uint64_t requested_bytes(const struct guest_thread *thread, const struct hook *hook)
{
    unsigned first = hook->bytes;
    switch (hook->detail) {
    case HEAP_CALLOC:
        return product(function_argument(thread, first), function_argument(thread, first + 1));
    case HEAP_REALLOCARRAY:
        return product(function_argument(thread, first + 1), function_argument(thread, first + 2));
    case HEAP_REALLOC:
    case HEAP_RESIZE:
    case HEAP_MEMALIGN:
        return function_argument(thread, first + 1);
    case HEAP_POSIX_MEMALIGN:
        return function_argument(thread, first + 2);
    default:
        return function_argument(thread, first);
    }
}

static bool reallocates(enum heap_function function)
{
    return function == HEAP_REALLOC || function == HEAP_REALLOCARRAY || function == HEAP_RESIZE;
}

bool heap_enter(struct guest_thread *thread, const struct hook *hook)
{
    uint64_t first = function_argument(thread, hook->bytes);
    if ((thread->awaited_return && awaited_in_allocator(thread)) || thread_slot(thread)->is_spent)
        return true;
    if (hook->detail == HEAP_FREE) {
        if (first)
            enter_free(thread, first);
        return true;
    }
    thread->latest_free.address = 0;
    if (hook->detail == HEAP_DESTROY && !free_owned_blocks(thread, first))
        return false;
    if (hook->detail == HEAP_DESTROY || hook->detail == HEAP_DELETE)
        owned_blocks_end_heap(thread, first);
    if (hook->detail == HEAP_SET_DEFAULT)
        owned_blocks_set_default(thread, first);
    if (first && reallocates(hook->detail))
        begin_reallocation(thread, first);
    if (hook->site)
        owned_blocks_enter(thread, hook->bytes ? function_argument(thread, 0) : 0);
    struct awaited_call *call = hook->awaited ? awaited_note(thread, hook) : NULL;
    if (call) {
        call->arguments[0] = first;
        call->arguments[1] = requested_bytes(thread, hook);
    }
    return true;
}

/* With its NUL. It reads aligned words, which never reach into the next page. */
static uint64_t string_bytes(struct guest_thread *thread, uint64_t address)
{
    uint64_t at = address, word = guest_peek(thread, at & ~UINT64_C(7));
    while ((uint8_t)(word >> at % 8 * 8))
        if (++at % 8 == 0)
            word = guest_peek(thread, at);
    return at + 1 - address;
}

void heap_leave(struct guest_thread *thread, const struct awaited_call *call)
{
    uint64_t address = thread->registers.general[REGISTER_RAX], size = call->arguments[1];
    if (call->detail == HEAP_CREATE && address)
        owned_blocks_add_heap(thread, address);
    if (call->detail >= HEAP_CREATE || thread_slot(thread)->is_spent)
        return;
    if (call->detail == HEAP_POSIX_MEMALIGN)
        address = (uint32_t)address == 0 ? guest_peek(thread, call->arguments[0]) : 0;
    if (call->detail == HEAP_RESIZE) /* It returns the size that the block has now. */
        address = address >= size ? call->arguments[0] : 0;
    if (call->detail == HEAP_STRDUP && address)
        size = string_bytes(thread, address);
    uint64_t old = reallocates(call->detail) ? call->arguments[0] : 0;
    if (old && (address || !size))
        end_reallocation(thread, old);
    if (old && old != address && (address || !size))
        owned_blocks_remove(thread, old);
    if (call->site && address && address != old)
        owned_blocks_add(thread, address);
    if (address)
        log_allocation(thread, address, size, heap_allocator(call->detail));
    else if (old && size)
        log_allocation(thread, old, 0, ALLOCATOR_UNDONE);
}

static void log_unmapping(struct guest_thread *thread)
{
    uint64_t address = syscall_argument(thread, 0), size = syscall_argument(thread, 1);
    if (size && address % PAGE_BYTES == 0)
        log_heap_event(thread, EVENT_RELEASE,
                       FIELDS(release_event, .address = address,
                              .size = (size + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES));
}

void heap_before_syscall(struct guest_thread *thread, uint32_t number)
{
    if (config.tracks_memory && number == SYS_munmap && !awaited_in_allocator(thread))
        log_unmapping(thread);
}

void heap_after_syscall(struct guest_thread *thread, uint32_t number, long result)
{
    if (config.tracks_memory && number == SYS_sigaltstack && result == 0 && syscall_argument(thread, 0)) {
        ring_make_room(thread);
        struct kernel_stack stack = alt_stack_get(thread);
        log_heap_event(thread, EVENT_SIGNAL_STACK,
                       FIELDS(signal_stack_event, .address = stack.start, .size = stack.size));
    }
    if (!config.tracks_memory || (number != SYS_mmap && number != SYS_mremap) || linux_failed(result) ||
        awaited_in_allocator(thread))
        return;
    ring_make_room(thread);
    if (number == SYS_mremap)
        log_unmapping(thread);
    bool is_stack = number == SYS_mmap && (syscall_argument(thread, 3) & (MAP_STACK | MAP_GROWSDOWN));
    log_allocation(thread, (uint64_t)result, syscall_argument(thread, number == SYS_mmap ? 1 : 2),
                   is_stack ? ALLOCATOR_STACK : ALLOCATOR_MMAP);
}

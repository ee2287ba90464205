/* heap.c: logs allocations and releases, in the gaps too, since a window needs the blocks that live in it.
 *
 * A gap may last for hours, and most blocks die young. So one that is released from the buffer that logged it
 * is withdrawn, if no thread was recorded meanwhile. */
#include "guest/runtime/runtime.h"

static struct young_block *young_place(struct thread *thread, uint64_t address)
{
    return &thread_extras(thread)->young[(address * TABLE_HASH_FACTOR >> 24) % YOUNG_BLOCKS];
}

void heap_keep_logged(struct thread *thread)
{
    thread->process->course.openings += UINT64_C(1) << 32;
}

static void log_heap_event(struct thread *thread, enum event_type type, const uint64_t *values,
                           unsigned count)
{
    (thread->ordered ? log_event : log_undated)(thread, type, values, count);
}

static void log_allocation(struct thread *thread, uint64_t address, uint64_t size, enum allocator allocator)
{
    uint64_t openings = thread->process->course.openings;
    uint8_t *start = thread->cursor;
    if (!thread->logs || config.may_be_dropped)
        frames_log(thread);
    log_heap_event(thread, EVENT_ALLOCATE, (uint64_t[]){address, size, allocator, thread->registers.pc}, 4);
    if (allocator == ALLOCATOR_UNDONE) /* It takes more than its first events to withdraw it now. */
        young_place(thread, address)->address = 0;
    else if ((uint32_t)openings == 0 && allocator < ALLOCATOR_MMAP)
        *young_place(thread, address) = (struct young_block){address,
                                                             openings,
                                                             thread->buffer_number,
                                                             (uint32_t)(start - thread->buffer),
                                                             (uint32_t)(thread->cursor - thread->buffer),
                                                             0};
}

static struct young_block *find_young(struct thread *thread, uint64_t address)
{
    struct young_block *young = thread->logs ? NULL : young_place(thread, address);
    return young && young->address == address && young->buffer_number == thread->buffer_number &&
                   young->openings == thread->process->course.openings
               ? young
               : NULL;
}

static void withdraw(struct thread *thread, struct young_block *young)
{
    log_withdraw(thread, thread->buffer + young->start, thread->buffer + young->end);
    young->address = 0;
}

/* Another thread may have released a young block and got the address anew, so with threads the release is
 * logged all the same. */
static void log_free(struct thread *thread, uint64_t address)
{
    struct young_block *young = find_young(thread, address);
    if (young)
        withdraw(thread, young);
    if (!young || thread->ordered)
        log_heap_event(thread, EVENT_RELEASE, (uint64_t[]){address, 0}, 2);
}

/* The call may fail, so nothing is withdrawn before its result is known. */
static void begin_reallocation(struct thread *thread, uint64_t address)
{
    struct young_block *young = find_young(thread, address);
    if (young)
        young->release = (uint32_t)(thread->cursor - thread->buffer);
    log_heap_event(thread, EVENT_RELEASE, (uint64_t[]){address, 0}, 2);
}

static void end_reallocation(struct thread *thread, uint64_t address)
{
    struct young_block *young = find_young(thread, address);
    if (young && young->release && !thread->ordered)
        log_withdraw(thread, thread->buffer + young->release,
                     thread->buffer + young->release + LOG_HEADER_BYTES);
    if (young && young->release)
        withdraw(thread, young);
}

static uint64_t product(uint64_t left, uint64_t right)
{
    uint64_t result;
    return __builtin_mul_overflow(left, right, &result) ? UINT64_MAX : result;
}

static uint64_t requested_bytes(const struct thread *thread, enum heap_function function)
{
    switch (function) {
    case HEAP_CALLOC:
        return product(hook_argument(thread, 0), hook_argument(thread, 1));
    case HEAP_REALLOCARRAY:
        return product(hook_argument(thread, 1), hook_argument(thread, 2));
    case HEAP_REALLOC:
    case HEAP_MEMALIGN:
        return hook_argument(thread, 1);
    case HEAP_POSIX_MEMALIGN:
        return hook_argument(thread, 2);
    default:
        return hook_argument(thread, 0);
    }
}

static bool reallocates(enum heap_function function)
{
    return function == HEAP_REALLOC || function == HEAP_REALLOCARRAY;
}

void heap_enter(struct thread *thread, const struct hook *hook)
{
    uint64_t first = hook_argument(thread, 0);
    if (hooks_in_allocator(thread) || thread_slot(thread)->is_spent)
        return;
    if (first && hook->detail == HEAP_FREE)
        log_free(thread, first);
    if (first && reallocates(hook->detail))
        begin_reallocation(thread, first);
    struct awaited *call = hook->awaited ? hook_await(thread, hook) : NULL;
    if (call)
        call->arguments[1] = requested_bytes(thread, hook->detail);
}

void heap_leave(struct thread *thread, const struct awaited *call)
{
    static const uint8_t allocators[] = {
        [HEAP_MALLOC] = ALLOCATOR_MALLOC,    [HEAP_CALLOC] = ALLOCATOR_CALLOC,
        [HEAP_REALLOC] = ALLOCATOR_REALLOC,  [HEAP_REALLOCARRAY] = ALLOCATOR_REALLOC,
        [HEAP_MEMALIGN] = ALLOCATOR_ALIGNED, [HEAP_POSIX_MEMALIGN] = ALLOCATOR_ALIGNED,
        [HEAP_VALLOC] = ALLOCATOR_ALIGNED,   [HEAP_NEW] = ALLOCATOR_NEW,
    };
    uint64_t address = thread->registers.general[REGISTER_RAX], size = call->arguments[1];
    if (call->detail == HEAP_POSIX_MEMALIGN)
        address = (uint32_t)address == 0 ? peek_guest(call->arguments[0]) : 0;
    uint64_t old = reallocates(call->detail) ? call->arguments[0] : 0;
    if (old && (address || !size))
        end_reallocation(thread, old);
    if (address)
        log_allocation(thread, address, size, allocators[call->detail]);
    else if (old && size)
        log_allocation(thread, old, 0, ALLOCATOR_UNDONE);
}

static void log_unmapping(struct thread *thread)
{
    uint64_t address = syscall_argument(thread, 0), size = syscall_argument(thread, 1);
    if (size && address % PAGE_BYTES == 0)
        log_heap_event(thread, EVENT_RELEASE,
                       (uint64_t[]){address, (size + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES}, 2);
}

void heap_before_syscall(struct thread *thread, uint32_t number)
{
    if (config.tracks_memory && number == SYS_munmap && !hooks_in_allocator(thread))
        log_unmapping(thread);
}

void heap_after_syscall(struct thread *thread, uint32_t number, long result)
{
    if (config.tracks_memory && number == SYS_sigaltstack && result == 0 && syscall_argument(thread, 0)) {
        log_make_room(thread);
        log_heap_event(thread, EVENT_SIGNAL_STACK,
                       (uint64_t[]){thread->signal_stack.start, thread->signal_stack.size}, 2);
    }
    if (!config.tracks_memory || (number != SYS_mmap && number != SYS_mremap) || linux_failed(result) ||
        hooks_in_allocator(thread))
        return;
    log_make_room(thread);
    if (number == SYS_mremap)
        log_unmapping(thread);
    bool is_stack = number == SYS_mmap && (syscall_argument(thread, 3) & (MAP_STACK | MAP_GROWSDOWN));
    log_allocation(thread, (uint64_t)result, syscall_argument(thread, number == SYS_mmap ? 1 : 2),
                   is_stack ? ALLOCATOR_STACK : ALLOCATOR_MMAP);
}

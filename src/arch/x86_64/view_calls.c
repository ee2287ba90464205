#include "arch/x86_64/view_calls.h"

#include "arch/address_space.h"
#include "arch/system_call.h"
#include "arch/x86_64/syscall_numbers_private.h"

enum { MAPS_SHARED = 1, MAPS_VALIDATED = 3, MAPS_TYPE = 15 };
enum { MAPS_FIXED = 0x10, MAPS_ANONYMOUS = 0x20, REMAP_KEEPS_OLD = 4 };
enum { PROTECTION_WRITE = 2, ATTACH_READ_ONLY = 010000 };
enum { ADVICE_DONT_FORK = 10, ADVICE_DO_FORK = 11 };

/* Returns 1, or 0 if the range is one that the kernel refuses. */
static unsigned put_range(struct view_change *change, enum view_change_kind kind, uint64_t address,
                          uint64_t size, uint64_t offset)
{
    *change = (struct view_change){
        .kind = kind, .address = address, .size = round_up_to_page(size), .offset = offset};
    return address % KERNEL_PAGE_BYTES == 0 && address + change->size > address;
}

static unsigned changes_of_mmap(const uint64_t *arguments, uint64_t address, struct view_change *change)
{
    enum { SIZE = 1, PROTECTION, FLAGS, DESCRIPTOR, OFFSET };
    uint64_t flags = arguments[FLAGS], type = flags & MAPS_TYPE;
    if (type != MAPS_SHARED && type != MAPS_VALIDATED)
        return flags & MAPS_FIXED ? put_range(change, VIEW_UNMAP, address, arguments[SIZE], 0) : 0;
    bool is_anonymous = flags & MAPS_ANONYMOUS;
    unsigned count =
        put_range(change, VIEW_MAP, address, arguments[SIZE], is_anonymous ? 0 : arguments[OFFSET]);
    change->object.device = is_anonymous ? DEVICE_ANONYMOUS : 0;
    change->object.inode = is_anonymous ? 0 : (uint32_t)arguments[DESCRIPTOR];
    change->is_writable = (arguments[PROTECTION] & PROTECTION_WRITE) != 0;
    return count;
}

/* An old size of 0 makes a second view, and leaves the first. */
static unsigned changes_of_mremap(const uint64_t *arguments, uint64_t address, struct view_change *changes)
{
    enum { OLD_ADDRESS, OLD_SIZE, SIZE, FLAGS };
    uint64_t old = arguments[OLD_ADDRESS], old_size = round_up_to_page(arguments[OLD_SIZE]);
    uint64_t size = round_up_to_page(arguments[SIZE]), staying = address == old ? size : 0;
    unsigned count = put_range(changes, VIEW_COPY, address, size, old);
    if (old_size > staying && !(arguments[FLAGS] & REMAP_KEEPS_OLD))
        count += put_range(changes + count, VIEW_UNMAP, old + staying, old_size - staying, 0);
    return count;
}

unsigned view_changes_of_call(uint64_t number, const uint64_t *arguments, uint64_t result,
                              struct view_change changes[MAX_VIEW_CHANGES])
{
    if (system_call_error(result))
        return 0;
    uint32_t advice = (uint32_t)arguments[2];
    switch ((uint32_t)number) {
    case CALL_MMAP:
        return changes_of_mmap(arguments, result, changes);
    case CALL_MUNMAP:
        return put_range(changes, VIEW_UNMAP, arguments[0], arguments[1], 0);
    case CALL_MREMAP:
        return changes_of_mremap(arguments, result, changes);
    case CALL_MADVISE:
        return (advice == ADVICE_DONT_FORK || advice == ADVICE_DO_FORK) &&
               put_range(changes, advice == ADVICE_DO_FORK ? VIEW_PASS_ON : VIEW_WITHHOLD, arguments[0],
                         arguments[1], 0);
    case CALL_SHMAT:
        *changes = (struct view_change){.kind = VIEW_MAP,
                                        .address = result,
                                        .object = {DEVICE_SEGMENTS, (uint32_t)arguments[0], 0},
                                        .is_writable = !(arguments[2] & ATTACH_READ_ONLY)};
        return 1;
    case CALL_SHMDT:
        return put_range(changes, VIEW_DETACH, arguments[0], KERNEL_PAGE_BYTES, 0);
    case CALL_REMAP_FILE_PAGES:
        return put_range(changes, VIEW_SHIFT, round_down_to_page(arguments[0]),
                         round_down_to_page(arguments[1]), arguments[3] * KERNEL_PAGE_BYTES);
    default:
        return 0;
    }
}

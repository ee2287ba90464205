#include "guest/runtime/core/memory.h"
#include "guest/abi/huge_page.h"
#include "guest/runtime/core/entry.h"

struct control_block *control;
static _Atomic uint64_t allocated_bytes, skipped_bytes; /* The second are among the first, and not mapped. */

static uint64_t heap_start(void)
{
    return (uint64_t)runtime_start + RUNTIME_BYTES;
}

void memory_start(void)
{
    control = (struct control_block *)(heap_start() - CONTROL_BYTES);
}

void memory_give_up_control(void)
{
    LINUX(SYS_mmap, control, CONTROL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
          -1, 0);
}

void *memory_allocate(size_t size)
{
    uint64_t hint = heap_start() + atomic_fetch_add(&allocated_bytes, size);
    long address = LINUX(SYS_mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return linux_failed(address) ? NULL : (void *)address;
}

void *memory_allocate_huge(size_t size)
{
    uint64_t next = heap_start() + allocated_bytes;
    allocated_bytes += huge_page_end(next) - next;
    skipped_bytes += huge_page_end(next) - next;
    void *memory = memory_allocate(size);
    if (memory)
        huge_page_take(&control->huge_page_ticks, (uint64_t)memory, false);
    return memory;
}

void memory_populate(uint8_t *start, size_t done, size_t wanted)
{
    size_t first = done < HUGE_PAGE_BYTES / 2 ? 0 : huge_page_end(done);
    size_t end = wanted < HUGE_PAGE_BYTES / 2 ? 0 : huge_page_end(wanted);
    for (size_t offset = first; offset < end; offset += HUGE_PAGE_BYTES)
        huge_page_take(&control->huge_page_ticks, (uint64_t)start + offset, true);
    LINUX(SYS_madvise, start + done, wanted - done, MADV_POPULATE_WRITE);
}

/* With an old size of 0, mremap makes a second mapping of a shared file. That needs no descriptor, which the
 * program could see or close. */
bool memory_map_view(const void *anchor, uint64_t offset, size_t size, uint64_t address)
{
    long whole = LINUX(SYS_mremap, anchor, 0, offset + size, MREMAP_MAYMOVE);
    if (linux_failed(whole))
        return false;
    bool moved = !linux_failed(
        LINUX(SYS_mremap, (uint64_t)whole + offset, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, address));
    LINUX(SYS_munmap, whole, moved ? offset : offset + size);
    if (moved)
        LINUX(SYS_madvise, address, size, MADV_DONTDUMP);
    return moved;
}

bool memory_overlaps(uint64_t start, uint64_t end)
{
    return start < heap_start() + allocated_bytes && end > (uint64_t)runtime_start;
}

uint64_t memory_own_bytes(void)
{
    return RUNTIME_BYTES + allocated_bytes - skipped_bytes;
}

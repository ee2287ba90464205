#include "record/os/huge_pages.h"

#include "guest/abi/linux.h"
#include "guest/abi/protocol.h"

#include <glib.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    /* Only what is touched takes memory. But calloc clears what it takes from here, and must go on mapping
     * the encoder's sparse table of 64 MiB. */
    FIRST_HEAP_BYTES = 60 << 20,
    HEAP_STEP_BYTES = 16 << 20,
    LARGEST_IN_HEAP_BYTES = 32 << 20, /* As much as malloc allows. */
    CORES_AN_ARENA = 8,
    WORTH_A_HUGE_PAGE_BYTES = HUGE_PAGE_BYTES / 4,
};

static uintptr_t heap_start;

static uintptr_t huge_page_end(uintptr_t address)
{
    return (address + HUGE_PAGE_BYTES - 1) & -(uintptr_t)HUGE_PAGE_BYTES;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

/* Only malloc's first arena lies at the break, so threads share that one unless there are many cores. The
 * block that moves the break also uses up the huge page that has been touched already, and is never freed. */
void huge_pages_start_heap(void)
{
    static void *volatile filler;
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return;
    mallopt(M_ARENA_MAX, 1 + (int)g_get_num_processors() / CORES_AN_ARENA);
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP_BYTES);
    mallopt(M_TRIM_THRESHOLD, FIRST_HEAP_BYTES + 2 * HUGE_PAGE_BYTES);
    mallopt(M_TOP_PAD, FIRST_HEAP_BYTES);
    uintptr_t old_break = (uintptr_t)sbrk(0);
    heap_start = huge_page_end(old_break + HUGE_PAGE_BYTES / 4);
    filler = g_malloc(heap_start - old_break);
    (void)filler;
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    huge_pages_follow_heap();
}

void huge_pages_follow_heap(void)
{
    uintptr_t end = (uintptr_t)sbrk(0);
    if (heap_start && end > heap_start)
        madvise((void *)heap_start, end - heap_start, MADV_HUGEPAGE);
}

/* Shared memory rarely has huge pages enabled, but a range that holds a page can always be collapsed. */
void huge_pages_populate(uint8_t *start, size_t size_bytes)
{
    size_t huge_bytes = (size_bytes + HUGE_PAGE_BYTES - WORTH_A_HUGE_PAGE_BYTES) & -(size_t)HUGE_PAGE_BYTES;
    for (size_t offset = 0; offset < huge_bytes; offset += HUGE_PAGE_BYTES)
        (void)*(volatile uint8_t *)(start + offset);
    if (huge_bytes)
        madvise(start, huge_bytes, ADVICE_COLLAPSE);
    madvise(start, size_bytes, MADV_POPULATE_WRITE);
}

/* memory_allocator.c: the allocation functions of the whole process, which never return NULL for lack of
 * memory.
 *
 * json-c, libdw, libelf and zstd all take a failed allocation for a missing key, missing lines or damaged
 * data, and a verb would then give a shorter answer without a word. Each function calls the one that it
 * hides, so `free` needs no counterpart here, and a preloaded allocator still works. Builds with sanitizers
 * leave this out. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdlib.h>

#include "cli/memory/memory.h"

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
} next;

/* The first call comes before there is a second thread. It is false within dlsym, which does without. */
static bool find_allocator(void)
{
    static volatile bool is_searching;
    if (next.posix_memalign)
        return true;
    if (is_searching)
        return false;
    is_searching = true;
    next.malloc = dlsym(RTLD_NEXT, "malloc");
    next.calloc = dlsym(RTLD_NEXT, "calloc");
    next.realloc = dlsym(RTLD_NEXT, "realloc");
    next.memalign = dlsym(RTLD_NEXT, "memalign");
    next.posix_memalign = dlsym(RTLD_NEXT, "posix_memalign");
    return true;
}

static void *checked(void *block, bool is_empty)
{
    if (!block && !is_empty)
        memory_has_run_out();
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
void *malloc(size_t size_bytes)
{
    return find_allocator() ? checked(next.malloc(size_bytes), size_bytes == 0) : NULL;
}

void *calloc(size_t count, size_t size_bytes)
{
    return find_allocator() ? checked(next.calloc(count, size_bytes), count == 0 || size_bytes == 0) : NULL;
}

void *realloc(void *block, size_t size_bytes)
{
    return find_allocator() ? checked(next.realloc(block, size_bytes), size_bytes == 0) : NULL;
}

void *memalign(size_t alignment, size_t size_bytes)
{
    return find_allocator() ? checked(next.memalign(alignment, size_bytes), size_bytes == 0) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size_bytes)
{
    return memalign(alignment, size_bytes);
}

int posix_memalign(void **block, size_t alignment, size_t size_bytes)
{
    int error = find_allocator() ? next.posix_memalign(block, alignment, size_bytes) : EAGAIN;
    if (error == ENOMEM)
        memory_has_run_out();
    return error;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

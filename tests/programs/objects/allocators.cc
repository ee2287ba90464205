// allocators.cc: uses the own interface of jemalloc, tcmalloc or mimalloc. Each block has a size of its own,
// from 1001 on; all are freed but the last. The program prints how many there were.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#if defined JEMALLOC
#include <jemalloc/jemalloc.h>
#elif defined TCMALLOC
#include <gperftools/tcmalloc.h>
#else
#include <mimalloc.h>
#endif

static size_t size = 1000;

extern "C" void *checked(size_t bytes)
{
#if defined JEMALLOC
    return mallocx(bytes, MALLOCX_ZERO);
#elif defined TCMALLOC
    return tc_malloc(bytes);
#else
    return mi_heap_malloc(mi_heap_get_default(), bytes);
#endif
}

int main()
{
    delete[] new char[++size];
    free(malloc(++size));
#if defined JEMALLOC
    void *block = mallocx(++size, MALLOCX_ALIGN(64));
    block = rallocx(block, ++size, MALLOCX_ALIGN(64));
    xallocx(block, ++size, 0, MALLOCX_ALIGN(64));
    xallocx(block, 1 << 20, 0, 0); // It fails.
    sdallocx(block, size, MALLOCX_ALIGN(64));
#elif defined TCMALLOC
    tc_delete(tc_new(++size));
    void *block = tc_memalign(64, ++size);
    tc_free(tc_realloc(block, ++size));
#else
    mi_heap_t *heap = mi_heap_new();
    void *block = mi_heap_zalloc(heap, ++size);
    mi_free(mi_heap_realloc(heap, block, ++size));
    block = mi_malloc_aligned(++size, 64);
    mi_free_size(block, size);
    mi_free(mi_new_n(1, ++size));
    static char text[2000];
    mi_free(mi_strdup((char *)memset(text, 'x', size++)));
#endif
    checked(++size);
    printf("%zu\n", size - 1000);
}

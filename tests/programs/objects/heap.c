/* Blocks from the malloc family and from mmap, with their addresses used again. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "touch.h"

enum { PAGE = 4096 };

static void *volatile last;

#define MAKER(name, expression)                                                                              \
    static APART char *name(void)                                                                            \
    {                                                                                                        \
        return last = (expression);                                                                          \
    }

static void *aligned(void)
{
    void *block;
    return posix_memalign(&block, 64, 40) ? NULL : block;
}

static void *map(void *address, size_t pages, int flags)
{
    return mmap(address, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static inline __attribute__((always_inline)) void *inlined(void)
{
    return malloc(100); /* The inlined line. */
}

MAKER(make_first, malloc(20))
MAKER(make_second, malloc(20))
MAKER(make_outer, make_second())
MAKER(make_host, inlined())
MAKER(family_calloc, calloc(5, 8))
MAKER(family_aligned, aligned_alloc(8, 40))
MAKER(family_memalign, memalign(256, 40))
MAKER(family_posix, aligned())
MAKER(family_valloc, valloc(40))
MAKER(family_array, reallocarray(NULL, 10, 4))
MAKER(family_strdup, strdup("thirty-nine characters and one for NUL."))
MAKER(make_large, malloc(1 << 20))
MAKER(make_small, malloc(30))
MAKER(make_grown, realloc(last, 3000))
MAKER(make_pages, map(NULL, 4, 0))
MAKER(make_hole, map((char *)last + PAGE, 1, MAP_FIXED))
MAKER(make_moved, mremap(last, PAGE, 64 * PAGE, MREMAP_MAYMOVE))
MAKER(make_forked, malloc(200))
MAKER(make_shared, malloc(300))
MAKER(make_threaded, malloc(400))

static APART OPTIMISED char *make_by_jump(void)
{
    return malloc(500);
}

static void reuse(void)
{
    char *first = make_first();
    touch("first", first, 0);
    touch("first-straddling", first, 19);
    touch("first-past", first, 20);
    free(last);
    char *second = make_second();
    assert(second == first);
    touch("second", second, 0);
    free(last);
    touch("freed", second, 16);
    touch("outer", make_outer(), 0);
    touch("inlined", make_host(), 0);
    touch("jumped", make_by_jump(), 0);
}

static void family(void)
{
    char *(*const makers[])(void) = {family_calloc, family_aligned, family_memalign, family_posix,
                                     family_valloc, family_array,   family_strdup};
    for (size_t i = 0; i < sizeof makers / sizeof *makers; i++) {
        char *block = makers[i]();
        touch("family", block, 38);
        free(last);
    }
    last = malloc(0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    free(last);
    last = malloc(0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    touch("large", make_large(), 1 << 19);
}

static void resize(void)
{
    static volatile size_t too_much = SIZE_MAX / 2;
    char *small = make_small();
    if (realloc(last, too_much))
        abort();
    touch("small-kept", small, 0);
    touch("grown", make_grown(), 2000);
}

static void pages(void)
{
    char *start = make_pages();
    munmap(start + PAGE, PAGE);
    touch("page0", start, 0);
    touch("page2", start, 2 * PAGE);
    touch("hole", make_hole(), 0);
    map(start + 2 * PAGE, 1, MAP_FIXED);
    touch("covered", start, 2 * PAGE);
    touch("page3", start, 3 * PAGE);
    last = start;
    touch("moved", make_moved(), 10 * PAGE);
}

static void processes(const char *program)
{
    char *forked = make_forked();
    if (fork() == 0) {
        touch("child", forked, 0);
        free(last);
        touch("child-freed", forked, 100);
        execl(program, program, "again", NULL);
        abort();
    }
    wait(NULL);
    touch("parent", forked, 100);
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        make_shared();  // NOLINT(clang-analyzer-unix.Vfork)
        _exit(0);
    }
    wait(NULL);
    touch("vforked", last, 0);
}

static void *worker(void *block)
{
    char local[2];
    touch("worker-stack", local, 0);
    touch("worker", block, 0);
    make_threaded();
    free(block);
    return NULL;
}

static APART void threads(void)
{
    char *block = make_threaded();
    pthread_t thread;
    pthread_create(&thread, NULL, worker, block);
    pthread_join(thread, NULL);
    touch("main-freed", block, 100);
    touch("main", last, 0);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        touch("execed", malloc(200), 0);
        return 0;
    }
    reuse();
    family();
    resize();
    pages();
    processes(argv[0]);
    threads();
    return 0;
}

/* Code that has run is taken away or replaced, by every mapping call that can do that. */
#include "fetching.h"

#include <sys/shm.h>
#include <sys/uio.h>

enum { ADVICE_DONTNEED_LOCKED = 24, ADVICE_GUARD_INSTALL = 102, ADVICE_GUARD_REMOVE = 103 };

/* Leaves a private page at FIXED that returns 2, over a file that returns 1. */
static void load_and_patch(void)
{
    load(copy_own_file(memfd_create("copy", 0)));
    CHECK(mprotect(FIXED, PAGE, READ_WRITE) == 0);
    FIXED[RESULT_OFFSET] = 2;
    CHECK(mprotect(FIXED, PAGE, RUNNABLE) == 0);
    run_hot(FIXED, 2);
}

static void discarded(void)
{
    load_and_patch();
    CHECK(madvise(FIXED, PAGE, MADV_DONTNEED) == 0 && call(FIXED) == 1);
    load_and_patch();
    require(madvise(FIXED, PAGE, ADVICE_DONTNEED_LOCKED) == 0);
    CHECK(call(FIXED) == 1);
}

static void discarded_by_process_madvise(void)
{
    load_and_patch();
    const struct iovec ranges[] = {{mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE},
                                   {FIXED, PAGE}};
    long self = syscall(SYS_pidfd_open, getpid(), 0);
    require(syscall(SYS_process_madvise, self, ranges, COUNT(ranges), MADV_DONTNEED, 0) == 2 * PAGE);
    CHECK(call(FIXED) == 1);
}

static void moved_away(void)
{
    load_and_patch();
    uint8_t *moved = mremap(FIXED, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    require(moved != MAP_FAILED);
    CHECK(call(FIXED) == 1 && call(moved) == 2);
}

static void generate(uint8_t *page, int protection)
{
    memcpy(page, patchable, FUNCTION_BYTES);
    CHECK(mprotect(page, PAGE, protection) == 0);
    run_hot(page, 1);
}

static void guarded(void)
{
    generate(map_fixed(PAGE, READ_WRITE, MAP_PRIVATE), RUNNABLE);
    require(madvise(FIXED, PAGE, ADVICE_GUARD_INSTALL) == 0);
    call_faulting(FIXED);
    load_and_patch();
    require(madvise(FIXED, PAGE, ADVICE_GUARD_INSTALL) == 0);
    call_faulting(FIXED);
    CHECK(madvise(FIXED, PAGE, ADVICE_GUARD_REMOVE) == 0 && call(FIXED) == 1);
}

static void call_fixed(void)
{
    call_faulting(FIXED);
}

static void in_child_only(void (*act)(void))
{
    run_hot(FIXED, 1);
    pid_t child = fork();
    if (child == 0) {
        act();
        _exit(0);
    }
    expect_exit(child, 0);
    CHECK(call(FIXED) == 1);
}

static void not_inherited(void)
{
    generate(map_fixed(PAGE, READ_WRITE, MAP_PRIVATE), PROT_EXEC);
    CHECK(madvise(FIXED, PAGE, MADV_WIPEONFORK) == 0);
    in_child_only(call_zeroes);
    load(copy_own_file(memfd_create("copy", 0)));
    CHECK(madvise(FIXED, PAGE, MADV_DONTFORK) == 0);
    in_child_only(call_fixed);
}

static void segment_attached_and_detached(void)
{
    load_and_patch();
    int segment = shmget(IPC_PRIVATE, PAGE, 0700);
    CHECK(shmat(segment, FIXED, SHM_REMAP | SHM_EXEC) == FIXED && shmctl(segment, IPC_RMID, NULL) == 0);
    CHECK(call(memcpy(FIXED, patchable, FUNCTION_BYTES)) == 1 && shmdt(FIXED) == 0);
    memcpy(map_fixed(PAGE, READ_WRITE, MAP_PRIVATE), patchable, FUNCTION_BYTES);
    call_faulting(FIXED);
}

HANDLER(end_well)
{
    say("ok");
    _exit(0);
}

static void break_lowered_and_raised(void)
{
    handle(SIGSEGV, end_well, 0);
    uint8_t *page = sbrk(0);
    page += -(uintptr_t)page % PAGE;
    CHECK(brk(page + PAGE) == 0);
    generate(page, RUNNABLE);
    CHECK(brk(page) == 0 && brk(page + PAGE) == 0);
    CHECK(call(memcpy(page, patchable, FUNCTION_BYTES)) && !"it has run");
}

static void pages_rearranged(void)
{
    uint8_t *pages = map_fixed(2 * PAGE, RUNNABLE | PROT_WRITE, MAP_SHARED);
    memcpy(pages + PAGE, patchable, FUNCTION_BYTES);
    pages[PAGE + RESULT_OFFSET] = 2;
    generate(pages, PROT_EXEC);
    CHECK(remap_file_pages(pages, PAGE, 0, 1, 0) == 0 && call(pages) == 2);
}

CASES(CASE(discarded), CASE(discarded_by_process_madvise), CASE(moved_away), CASE(guarded),
      CASE(not_inherited), CASE(segment_attached_and_detached), CASE(break_lowered_and_raised),
      CASE(pages_rearranged))

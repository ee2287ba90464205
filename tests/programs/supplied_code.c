/* Code that the program supplies when it is first run. Each case prints the faults that it gets. */
#include "fetching.h"

#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

enum { PAGES = 3 };

static int faults, mode;
static _Alignas(PAGE) uint8_t contents[PAGES * PAGE];

static void watch(uint8_t *start, size_t size, uint64_t features, int how)
{
    struct uffdio_register range = {{(uintptr_t)start, size}, (uint64_t)(mode = how), 0};
    if (!faults) {
        faults = (int)syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
        require(ioctl(faults, UFFDIO_API, &(struct uffdio_api){UFFD_API, features, 0}) == 0);
    }
    require(ioctl(faults, UFFDIO_REGISTER, &range) == 0);
}

static void supply(uintptr_t address)
{
    uintptr_t page = address & -PAGE, source = (uintptr_t)contents + page - (uintptr_t)FIXED;
    dprintf(STDOUT_FILENO, "page %lx\n", page);
    if (mode == UFFDIO_REGISTER_MODE_MINOR)
        CHECK(ioctl(faults, UFFDIO_CONTINUE, &(struct uffdio_continue){.range = {page, PAGE}}) == 0);
    else
        CHECK(ioctl(faults, UFFDIO_COPY, &(struct uffdio_copy){.dst = page, .src = source, .len = PAGE}) ==
              0);
}

static uintptr_t next_fault(void)
{
    struct uffd_msg message;
    CHECK(read(faults, &message, sizeof message) == sizeof message);
    return message.arg.pagefault.address;
}

static void *serve(void *unused)
{
    for (;;)
        supply(next_fault());
    return unused;
}

static void serve_empty_pages(int protection)
{
    watch(map_fixed(PAGES * PAGE, protection, MAP_PRIVATE), PAGES * PAGE, 0, UFFDIO_REGISTER_MODE_MISSING);
    start_thread(serve, NULL);
}

static const uint8_t *place(size_t offset, uint8_t result)
{
    memcpy(contents + offset, patchable, FUNCTION_BYTES);
    contents[offset + RESULT_OFFSET] = result;
    return FIXED + offset;
}

static void missing_and_evicted(void)
{
    serve_empty_pages(RUNNABLE);
    CHECK(call(place(0, 2)) == 2 && madvise(FIXED, PAGE, MADV_DONTNEED) == 0);
    CHECK(call(place(0, 3)) == 3);
}

static void execute_only(void)
{
    serve_empty_pages(PROT_EXEC);
    CHECK(call(place(0, 2)) == 2 && call(place(2 * PAGE - 2, 3)) == 3);
}

static void across_two_missing_pages(void)
{
    serve_empty_pages(RUNNABLE);
    CHECK(call(place(PAGE - 2, 2)) == 2);
}

/* The page ends with a branch that is always taken, so nothing runs in the next. */
static const uint8_t *place_last_branch(void)
{
    static const uint8_t branch[] = {0x31, 0xc0, 0x74, 0xf6}; /* xor eax, eax ; jz to the function before */
    place(PAGE - sizeof branch - FUNCTION_BYTES, 2);
    memcpy(contents + PAGE - sizeof branch, branch, sizeof branch);
    return FIXED + PAGE - sizeof branch;
}

static void next_page_is_left_alone(void)
{
    serve_empty_pages(RUNNABLE);
    CHECK(call(place_last_branch()) == 2);
}

static void next_page_is_watched_later(void)
{
    const uint8_t *start = place_last_branch();
    memcpy(map_fixed(2 * PAGE, RUNNABLE | PROT_WRITE, MAP_PRIVATE), contents, PAGE);
    CHECK(call(start) == 2);
    watch(FIXED + PAGE, PAGE, 0, UFFDIO_REGISTER_MODE_MISSING);
    start_thread(serve, NULL);
    CHECK(call(place(PAGE, 3)) == 3);
}

static void not_dumpable(void)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    pid_t child = fork();
    if (child == 0) {
        next_page_is_left_alone();
        CHECK(call(place(2 * PAGE - 2, 3)) == 3);
        _exit(0);
    }
    expect_exit(child, 0);
}

static void minor_fault_in_a_loaded_file(void)
{
    load(copy_own_file(memfd_create("copy", 0)));
    watch(FIXED, PAGE, UFFD_FEATURE_MINOR_SHMEM, UFFDIO_REGISTER_MODE_MINOR);
    start_thread(serve, NULL);
    CHECK(call(FIXED) == 1);
}

HANDLER(supply_on_signal)
{
    supply((uintptr_t)info->si_addr);
}

static void by_a_handler_for_sigbus(void)
{
    watch(map_fixed(PAGES * PAGE, RUNNABLE, MAP_PRIVATE), PAGES * PAGE, UFFD_FEATURE_SIGBUS,
          UFFDIO_REGISTER_MODE_MISSING);
    call_faulting(FIXED + 5);
    handle(SIGBUS, supply_on_signal, 0);
    CHECK(call(place(0, 2)) == 2);
    place(PAGE - 2, 3);
    CHECK(madvise(FIXED, PAGE, MADV_DONTNEED) == 0 && call(FIXED + PAGE - 2) == 3);
    CHECK(madvise(FIXED + PAGE, PAGE, MADV_DONTNEED) == 0);
    call_faulting(FIXED + PAGE - 2);
}

HANDLER(give_up)
{
    CHECK(saved_registers(context)[REG_RIP] == (greg_t)FIXED);
    siglongjmp(after_fault, 1);
}

static void *answer_with_a_signal(void *thread)
{
    CHECK(next_fault() == (uintptr_t)FIXED && pthread_kill((pthread_t)thread, SIGUSR1) == 0);
    return NULL;
}

static void signal_ends_the_wait(void)
{
    watch(map_fixed(PAGE, RUNNABLE, MAP_PRIVATE), PAGE, 0, UFFDIO_REGISTER_MODE_MISSING);
    handle(SIGUSR1, give_up, 0);
    start_thread(answer_with_a_signal, (void *)pthread_self());
    if (!sigsetjmp(after_fault, true))
        CHECK(call(FIXED) && !"it has run");
}

HANDLER(unprotect)
{
    uint8_t *page = (uint8_t *)((uintptr_t)info->si_addr & -PAGE);
    dprintf(STDOUT_FILENO, "page %p\n", (void *)page);
    CHECK(mprotect(page, PAGE, RUNNABLE) == 0);
}

static void by_a_handler_for_sigsegv(void)
{
    const uint8_t *start = place(PAGE - 2, 2);
    memcpy(map_fixed(2 * PAGE, READ_WRITE, MAP_PRIVATE), contents, 2 * PAGE);
    handle(SIGSEGV, unprotect, 0);
    CHECK(call(start) == 2);
}

CASES(CASE(missing_and_evicted), CASE(execute_only), CASE(across_two_missing_pages),
      CASE(next_page_is_left_alone), CASE(next_page_is_watched_later), CASE(not_dumpable),
      CASE(minor_fault_in_a_loaded_file), CASE(by_a_handler_for_sigbus), CASE(signal_ends_the_wait),
      CASE(by_a_handler_for_sigsegv))

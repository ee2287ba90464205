/* fetching.h: what the programs share that take code away or supply it late. */
#ifndef FURROW_TESTS_FETCHING_H
#define FURROW_TESTS_FETCHING_H

#include "check.h"

#include <setjmp.h>

#define RUNNABLE (PROT_READ | PROT_EXEC)

/* A page of the program's file, with a function that returns the byte at RESULT_OFFSET. */
enum { RESULT_OFFSET = 1, FUNCTION_BYTES = 6, UNSUPPORTED = 77, HOT_RUNS = 20000 };
extern uint8_t patchable[];
__asm__(".pushsection .text; .balign 4096\n"
        "patchable: mov $1, %eax; ret\n"
        ".balign 4096; .popsection\n");

static inline int call(const uint8_t *code)
{
    return ((int (*)(void *))code)(NULL);
}

/* Ends the program if the kernel lacks what the case is about. */
static inline void require(bool is_there)
{
    if (!is_there)
        _exit(UNSUPPORTED);
}

static sigjmp_buf after_fault;

HANDLER(describe_fault)
{
    enum { ERROR_FETCH = 0x10 };
    const greg_t *saved = saved_registers(context);
    dprintf(STDOUT_FILENO, "signal %d, code %d, address %p, pc %llx, fetch %lld\n", signal, info->si_code,
            info->si_addr, saved[REG_RIP], saved[REG_ERR] & ERROR_FETCH);
    siglongjmp(after_fault, 1);
}

/* Prints the fault, for comparison with a native run. */
static inline void call_faulting(const uint8_t *code)
{
    handle(SIGSEGV, describe_fault, 0);
    handle(SIGBUS, describe_fault, 0);
    if (!sigsetjmp(after_fault, true))
        CHECK(call(code) && !"it has run");
}

static inline int copy_own_file(int file)
{
    char piece[PAGE];
    int own = open(arguments[0], O_RDONLY);
    for (ssize_t size; (size = read(own, piece, sizeof piece)) > 0;)
        CHECK(write(file, piece, (size_t)size) == size);
    CHECK(close(own) == 0);
    return file;
}

static inline off_t patchable_offset(void)
{
    extern uint8_t __ehdr_start[]; // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
    return patchable - __ehdr_start;
}

/* Maps `patchable` at FIXED from a copy of the program's file, as a loader would. */
static inline void load(int file)
{
    CHECK(mmap(FIXED, PAGE, RUNNABLE, MAP_PRIVATE | MAP_FIXED, file, patchable_offset()) == FIXED);
}

static inline void run_hot(const uint8_t *code, int result)
{
    for (int i = 0; i < HOT_RUNS; i++)
        CHECK(call(code) == result);
}

/* Zeroes are `add %al, (%rax)`. */
static inline void call_zeroes(void)
{
    static const uint8_t enter[] = {0x31, 0xc0, 0xe9, 0xf9, 0xef, 0xff, 0xff}; /* xor eax, eax ; jmp FIXED */
    uint8_t *page =
        mmap(FIXED + PAGE, PAGE, RUNNABLE | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    call_faulting(memcpy(page, enter, sizeof enter));
}

#endif

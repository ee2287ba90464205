/* Stands in for a bug in the runtime: it overwrites its own thread's private state, so that an assertion
 * fails. */
#include "check.h"

#include "guest/abi/abi.h"
#include "guest/abi/protocol.h"

#include <inttypes.h>

static struct thread_slot *find_slot(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    uint64_t start, offset;
    for (char line[512]; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, "/memfd:") && sscanf(line, "%" SCNx64 "-%*x rw-s %" SCNx64, &start, &offset) == 2 &&
            offset == slot_file_offset(0))
            return (struct thread_slot *)start;
    abort();
}

/* The first round puts the system call in the branch table, so that the second needs no supervisor. */
static void break_runtime(bool is_abandoned)
{
    struct thread_slot *slot = find_slot();
    uint64_t *pending_count = (uint64_t *)((uint8_t *)slot - THREAD_SLOT + THREAD_PENDING);
    for (volatile uint64_t round = 0; round < 2; round++) {
        long number = SYS_getppid;
        __asm__ volatile("mov %3, %1; mov %4, %2; lea 1f(%%rip), %%rcx; jmp *%%rcx; 1: syscall"
                         : "+a"(number), "=m"(slot->is_abandoned), "=m"(*pending_count)
                         : "r"((uint32_t)(round && is_abandoned)), "r"(round)
                         : "rcx", "r11", "memory");
    }
}

static void served(void)
{
    break_runtime(false);
}

static void abandoned(void)
{
    break_runtime(true);
}

CASES(CASE(served), CASE(abandoned))

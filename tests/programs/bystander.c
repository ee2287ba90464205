/* One thread counts in the file that the second argument names, which is mapped at FIXED, while another ends
 * the process. The counting thread spends its time between safe points, behind a store. */
#include "check.h"

static void *count(void *unused)
{
    for (;;)
        __asm__ volatile("incl (%0); .rept 40; pause; .endr" : : "r"(FIXED) : "memory");
    return unused;
}

static void start_counting(void)
{
    int fd = open(arguments[2], O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(fd, sizeof(uint32_t)) == 0);
    CHECK(mmap(FIXED, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE, fd, 0) == FIXED);
    start_thread(count, NULL);
    while (*(volatile uint32_t *)FIXED < 100)
        usleep(100);
}

static void exits(void)
{
    start_counting();
    _exit(0);
}

static void crashes(void)
{
    start_counting();
    __builtin_trap();
}

static void execs_at_the_second_try(void)
{
    start_counting();
    CHECK(execl("/", "/", NULL) == -1);
    for (uint32_t before = *(volatile uint32_t *)FIXED; *(volatile uint32_t *)FIXED == before;)
        usleep(100);
    execl("/bin/true", "true", NULL);
}

CASES(CASE(exits), CASE(crashes), CASE(execs_at_the_second_try))

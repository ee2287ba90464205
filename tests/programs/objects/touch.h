/* touch.h: stores that a test can tell apart. Each prints its label, so the Nth label is of the Nth store. */
#include <assert.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#ifdef __clang__ /* It only lints these programs. */
#define APART __attribute__((noinline))
#define OPTIMISED
#else
#define APART __attribute__((noipa))
#define OPTIMISED __attribute__((optimize("O2", "omit-frame-pointer")))
#endif

static APART OPTIMISED __attribute__((unused)) void poke(volatile void *address)
{
    *(volatile uint16_t *)address = 0;
}

/* Writes two bytes. */
static inline void touch(const char *label, volatile void *base, long offset)
{
    char line[64];
    char *end = stpcpy(stpcpy(line, label), "\n");
    ssize_t written = write(STDOUT_FILENO, line, (size_t)(end - line));
    assert(written == end - line);
    poke((volatile char *)base + offset);
}

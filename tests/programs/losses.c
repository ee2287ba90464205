/* losses.c: `losses PASSES` touches scattered words. With a second argument it then does what furrow cannot
 * follow, and goes on natively. */
#include <stdlib.h>
#include <sys/prctl.h>

static volatile unsigned char table[1 << 16];

int main(int argc, char **argv)
{
    volatile unsigned state = 1; /* In a register it would be derived, and the trace would be tiny. */
    for (long passes = strtol(argv[1], NULL, 10); passes > 0; passes--) {
        state = state * 1664525 + 1013904223;
        table[state >> 16]++;
    }
    if (argc > 2)
        prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    return 0;
}

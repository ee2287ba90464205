/* cache_hints STEP...: each step uses one instruction on every line of a buffer. */
#include <string.h>

enum { LINES = 256 };

_Alignas(4096) char steered[LINES * 64];

#define EACH_LINE(name, code)                                                                                \
    static void name(void)                                                                                   \
    {                                                                                                        \
        for (char *line = steered; line < steered + sizeof steered; line += 64)                              \
            __asm__ volatile("" code : : "D"(line) : "memory", "xmm0");                                      \
    }

EACH_LINE(load, "cmpb $0, (%0)")
EACH_LINE(store, "movb $0, (%0)")
EACH_LINE(movnti, "movnti %0, (%0); movnti %0, 8(%0)")
EACH_LINE(movntdq, ".irp at, 0, 16, 32, 48; movntdq %%xmm0, \\at(%0); .endr")
EACH_LINE(maskmovdqu, "pcmpeqb %%xmm0, %%xmm0; psrlw $8, %%xmm0; maskmovdqu %%xmm0, %%xmm0")
EACH_LINE(prefetcht0, "prefetcht0 (%0)")
EACH_LINE(prefetcht1, "prefetcht1 (%0)")
EACH_LINE(prefetcht2, "prefetcht2 (%0)")
EACH_LINE(prefetchnta, "prefetchnta (%0)")
EACH_LINE(clflush, "clflush (%0)")

int main(int argc, char **argv)
{
#define STEP(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {STEP(load),       STEP(store),      STEP(movnti),     STEP(movntdq),     STEP(maskmovdqu),
                 STEP(prefetcht0), STEP(prefetcht1), STEP(prefetcht2), STEP(prefetchnta), STEP(clflush)};
    for (int i = 1; i < argc; i++) {
        for (size_t k = 0; k < sizeof steps / sizeof *steps; k++) {
            if (strcmp(argv[i], steps[k].name) == 0)
                steps[k].run();
        }
    }
    return 0;
}

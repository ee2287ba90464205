/* far_library.c: loads libm below a gap of so many gigabytes, and prints a sum that needs its constants. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { PIECE_BYTES = 256 << 10, PIECES_A_GIB = 4096, TERMS = 5000 };

int main(int argc, char **argv)
{
    /* Small pieces fill the holes that a library would fit in. */
    for (long i = argc > 1 ? strtol(argv[1], NULL, 10) * PIECES_A_GIB : 0; i > 0; i--)
        if (mmap(NULL, PIECE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
            return 1;
    double (*cosine)(double) = NULL, sum = 0;
    *(void **)&cosine = dlsym(dlopen("libm.so.6", RTLD_NOW), "cos");
    for (int i = 0; i < TERMS; i++)
        sum += cosine(i);
    printf("%a\n", sum);
    return 0;
}

/* A short walk through the C library that does the same on every run: lazy binding, malloc, sorting through a
 * callback, string functions, floating point and formatted output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

int main(void)
{
    enum { WORDS = 8 };
    char *words[WORDS];
    for (int i = 0; i < WORDS; i++)
        if (asprintf(&words[i], "%.3f", (i * 5 % WORDS) / 7.0) < 0)
            return 1;
    qsort(words, WORDS, sizeof *words, compare);
    for (int i = 0; i < WORDS; i++) {
        puts(words[i]);
        free(words[i]);
    }
    return 0;
}

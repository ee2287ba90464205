/* The benchmark: counts the primes below its argument. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long limit = argc > 1 ? atol(argv[1]) : 0, primes = 0;
    char *is_composite = limit > 0 ? calloc((size_t)limit, 1) : NULL;
    if (!is_composite) {
        fputs("usage: sieve LIMIT\n", stderr);
        return 2;
    }
    for (long number = 2; number < limit; number++) {
        if (is_composite[number])
            continue;
        primes++;
        for (long multiple = 2 * number; multiple < limit; multiple += number)
            is_composite[multiple] = 1;
    }
    printf("%ld\n", primes);
    free(is_composite);
    return 0;
}

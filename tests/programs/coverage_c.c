/* Each kind of C statement, some of which never run. With an argument, others run. A comment gives the count
 * that a line must have without one. */
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

static jmp_buf escape;

static int never(int x)
{
    if (x > 3)    /* count 0, branches 0/2 */
        return 1; /* count 0 */
    return 2;
}

static int factorial(int n) /* count 5 */
{
    return n < 2 ? 1 : n * factorial(n - 1); /* count 5, branches 2/2 */
}

static int classify(int n)
{
    switch (n % 8) {
    case 0:
        n += 3; /* count 1 */
        break;
    case 1:
        n *= 5;
        /* fall through */
    case 2:
        n -= 7; /* count 2 */
        break;
    case 3:
        return 9;
    case 6:
        n = never(n); /* count 0 */
        break;
    default:
        n = 0;
    }
    return n;
}

static void leave(int how)
{
    if (how == 1)
        longjmp(escape, 1);
    if (how == 2)
        exit(0);
    puts("stayed"); /* count 0 */
}

static int loops(int limit)
{
    int sum = 0;
    for (int i = 0; i < limit; i++) { /* count 101, branches 2/2 */
        if (i % 4 == 0)               /* count 100, branches 2/2 */
            continue;                 /* count 25 */
        if (i > limit && sum > 0)     /* count 75, branches 1/4 */
            goto out;
        sum += i; /* count 75 */
    }
    while (sum > 1000)
        sum /= 2;
    do {
        sum++;
    } while (sum % 7);
out:
    return sum;
}

int main(int argc, char **argv)
{
    volatile int total = factorial(5) + loops(100);
    for (int i = 0; i < 5; i++)
        total += classify(i);
    if (argc > 1)                      /* count 1, branches 1/2 */
        total += never(atoi(argv[1])); /* count 0 */
    else
        total++;
    if (setjmp(escape) == 0) {
        leave(1);
        total = 0; /* count 0 */
    }
    leave(2);
    return total; /* count 0 */
}

/* Counts primes in four threads, with a dynamic schedule, a reduction and a critical section. */
#include <stdio.h>

int main(void)
{
    int count = 0, largest = 0;
#pragma omp parallel for num_threads(4) schedule(dynamic, 50) reduction(+ : count)
    for (int number = 2; number < 30000; number++) {
        int divisor = 2;
        while (divisor * divisor <= number && number % divisor != 0)
            divisor++;
        if (divisor * divisor > number) {
            count++;
#pragma omp critical
            largest = number > largest ? number : largest;
        }
    }
    printf("%d %d\n", count, largest);
    return 0;
}

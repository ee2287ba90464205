/* Three ways to name an array: as a global, by where it was allocated, and by a marker. */
#include <furrow/markers.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256, BINS = 8 };

static int histogram[BINS];

static int *make_grid(void)
{
    int *grid = malloc(sizeof *grid * SIDE * SIDE);
    if (!grid)
        abort();
    for (int i = 0; i < SIDE * SIDE; i++)
        grid[i] = i;
    return grid;
}

static __attribute__((noinline)) long sum_column(const int *top, long rows)
{
    long sum = 0;
    for (long row = 0; row < rows; row++)
        sum += top[row * SIDE];
    return sum;
}

int main(void)
{
    int *grid = make_grid();
    FURROW_WATCH("last_row", grid + SIDE * (SIDE - 1), SIDE * sizeof *grid);
    for (int column = 0; column < SIDE; column++)
        histogram[sum_column(grid + column, SIDE) / SIDE % BINS]++;
    free(grid);
    for (int bin = 0; bin < BINS; bin++)
        printf("%d%c", histogram[bin], bin + 1 < BINS ? ' ' : '\n');
    return 0;
}

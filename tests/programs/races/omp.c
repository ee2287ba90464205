/* GCC's OpenMP runtime. */
#include <omp.h>

#include "cases.h"

enum { CELLS = 600 };
static volatile int cells[CELLS + 1];
static int has_started;

RACY(omp_no_reduction)
{
#pragma omp parallel for num_threads(3)
    TIMES (CELLS) shared += turn; /* omp_no_reduction */
}
CLEAN(omp_regions)
{
    for (int round = 0; round < 10; round++) {
        int sum = 0;
        cells[round * 50] = round;
#pragma omp parallel for num_threads(2) reduction(+ : sum)
        TIMES (CELLS) sum += cells[(turn + round * 100) % CELLS]++;
#pragma omp parallel for num_threads(2) schedule(dynamic, 7)
        TIMES (CELLS) cells[turn] += sum;
    }
}
RACY(omp_dynamic_loop)
{
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == 0)
            shared = 1; /* omp_dynamic_loop */
#pragma omp for schedule(dynamic) nowait
        TIMES (20) usleep(500);
        if (omp_get_thread_num() == 1)
            sink = shared; /* omp_dynamic_loop */
    }
}
CLEAN(omp_barriers)
{
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 5; round++) {
        int copied;
#pragma omp for schedule(guided)
        TIMES (CELLS) cells[turn]++;
#pragma omp single copyprivate(copied)
        copied = shared += cells[CELLS - 1];
        sink = shared + copied;
#pragma omp barrier
#pragma omp sections
        {
            shared++;
#pragma omp section
            other++;
        }
    }
}
RACY(omp_nowait)
{
#pragma omp parallel num_threads(2)
    {
#pragma omp for nowait
        TIMES (CELLS) cells[turn] = 1; /* omp_nowait */
#pragma omp for
        TIMES (CELLS) sink = cells[CELLS - 1 - turn]; /* omp_nowait */
    }
}
CLEAN(omp_locks)
{
    omp_lock_t lock;
    long double wide = 0;
    omp_init_lock(&lock);
#pragma omp parallel for num_threads(3) ordered schedule(dynamic)
    TIMES (12) {
#pragma omp critical
        cells[0]++;
#pragma omp critical(named)
        cells[1]++;
#pragma omp atomic
        wide += 1;
        if (turn % 2 || !omp_test_lock(&lock))
            omp_set_lock(&lock);
        cells[2]++;
        omp_unset_lock(&lock);
#pragma omp ordered
        cells[3]++;
    }
    sink = (long)wide;
}
RACY(omp_two_criticals)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
#pragma omp critical(one)
        shared++; /* omp_two_criticals */
    } else {
#pragma omp critical(another)
        shared--; /* omp_two_criticals */
    }
}

static int fibonacci(int n)
{
    int first = n, second = 0;
    if (n >= 2) {
#pragma omp task shared(first)
        first = fibonacci(n - 1);
#pragma omp task shared(second)
        second = fibonacci(n - 2);
#pragma omp taskwait
    } else {
        usleep(100);
    }
    return first + second;
}
CLEAN(omp_tasks)
{
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        shared = fibonacci(8);
#pragma omp taskloop grainsize(50)
        TIMES (CELLS) cells[turn] += shared;
        other = cells[0] + cells[CELLS - 1];
    }
}
CLEAN(omp_task_dependences)
{
#pragma omp parallel num_threads(3)
#pragma omp single
    TIMES (10) {
#pragma omp task depend(out : shared)
        shared++;
        for (int reader = 0; reader < 3; reader++) {
#pragma omp task depend(in : shared)
            usleep(300 + shared);
        }
    }
}
RACY(omp_no_taskwait)
{
#pragma omp parallel num_threads(2)
#pragma omp master
    {
#pragma omp task
        {
            __atomic_store_n(&has_started, 1, __ATOMIC_SEQ_CST);
            shared = 1; /* omp_no_taskwait */
        }
        while (!__atomic_load_n(&has_started, __ATOMIC_SEQ_CST)) nap();
        nap();
        sink = shared; /* omp_no_taskwait */
    }
}
CLEAN(omp_nested)
{
    omp_set_max_active_levels(2);
#pragma omp parallel for num_threads(2)
    for (int half = 0; half < 2; half++) {
        cells[half * 2] = 1;
#pragma omp parallel num_threads(2)
        TIMES (5) {
            cells[half * 2 + (omp_get_thread_num() + turn) % 2]++;
#pragma omp barrier
        }
        sink = cells[half * 2 + 1];
    }
}

/* write_random_trace SEED FILE: a trace that uses every operation, for the reference decoder's tests. */
#include "random_run.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    uint32_t seed = (uint32_t)g_ascii_strtoull(argv[1], NULL, 10);
    struct random_run run;
    random_run_make(&run, &(struct run_shape){seed, 3, 4U << seed % 6, 6, 800, seed % 2, seed % 3 == 2, 0});
    bool written =
        g_file_set_contents(argv[2], (char *)run.sample->bytes, (gssize)run.sample->size_bytes, NULL);
    random_run_free(&run);
    return !written;
}

/* The input is a script of what a program does to the memory that it shares. Whatever that is, the supervisor
 * survives, frees what it took, and writes a sound trace. Workers encode buffers while the script goes on, so
 * a failure may need several runs to show again. */
#include "script.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    struct sample *sample = sample_new(COMPRESSION_FAST, 0);
    script_play(data, size, sample->writer);
    finish_and_check(sample);
    sample_free(sample);
    return 0;
}

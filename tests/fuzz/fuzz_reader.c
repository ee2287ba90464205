/* The input is a trace file. Whatever it holds, readers keep their promises. */
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    choose_extensions(size);
    read_all(data, size);
    return 0;
}

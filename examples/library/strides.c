/* A custom analysis: how often a data access lies within a cache line's length of the one before it.
 *
 *     cc strides.c $(pkg-config --cflags --libs furrow) -o strides
 *     ./strides trace.furrow --function sum_column --no-stack */
#include <furrow/furrow.h>
#include <inttypes.h>
#include <stdio.h>

enum { BATCH = 4096, LINE_BYTES = 64 };

int main(int argc, const char **argv)
{
    struct furrow_trace *trace = NULL;
    struct furrow_reader *reader = NULL;
    enum furrow_status status = furrow_open(argc > 1 ? argv[1] : "trace.furrow", &trace);
    if (status == FURROW_OK)
        status = furrow_select(trace, argc > 1 ? argv + 2 : NULL, &reader);

    uint64_t address[BATCH], pc[BATCH], previous = 0, accesses = 0, near = 0, far_pc = 0;
    uint32_t image[BATCH], far_image = 0;
    uint8_t kind[BATCH];
    struct furrow_columns columns = {.kind = kind, .address = address, .pc = pc, .image = image};
    for (size_t count = 0; status == FURROW_OK;) {
        status = furrow_read(reader, &columns, sizeof columns, BATCH, &count);
        for (size_t i = 0; i < count; i++) {
            if (kind[i] == FURROW_FETCH)
                continue;
            if (address[i] - previous + LINE_BYTES <= 2UL * LINE_BYTES)
                near++;
            else
                far_pc = pc[i], far_image = image[i];
            previous = address[i];
            accesses++;
        }
    }
    if (status == FURROW_END) {
        const char *name = furrow_function(trace, far_image, 0, far_pc);
        printf("%" PRIu64 " of %" PRIu64 " accesses are near the one before\n", near, accesses);
        printf("the last far one is in %s\n", name ? name : "no known function");
    } else {
        fprintf(stderr, "strides: %s\n", furrow_error());
    }
    furrow_reader_close(reader);
    furrow_close(trace);
    return status == FURROW_END ? 0 : 2;
}

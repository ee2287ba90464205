/* scan_speed.c: times a scan as an analysis would use it.
 *
 *     scan_speed TRACE WANTS
 *
 * WANTS is a sum of enum scan_want. It prints the instructions read, the seconds taken from before the trace
 * was opened, and a sum of all that it saw. */
#include <inttypes.h>
#include <stdio.h>

#include "scan/scan.h"

int main(int argc, char **argv)
{
    guint64 wants = 0;
    if (argc != 3 || !g_ascii_string_to_unsigned(argv[2], 10, 1, UINT8_MAX, &wants, NULL)) {
        fputs("usage: scan_speed TRACE WANTS\n", stderr);
        return 2;
    }
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    struct trace *trace = trace_open(argv[1], &error);
    struct selection *selection = trace ? selection_new(trace, &(struct criteria){0}, &error) : NULL;
    if (!selection) {
        fprintf(stderr, "%s\n", error->message);
        trace_close(trace);
        return 2;
    }
    uint64_t instructions = 0, sum = 0;
    struct scan *scan = scan_new(selection, (unsigned)wants);
    for (const struct piece *piece; (piece = scan_next(scan));) {
        instructions += piece->instruction_count;
        sum += piece->stack ? piece->stack->depth : 0;
        for (size_t i = 0; i < piece->run_count; i++)
            sum += piece->runs[i].block->pc;
        for (size_t i = 0; i < piece->access_count; i++)
            sum += piece->address[i];
    }
    printf("%" PRIu64 " %.6f %" PRIu64 "\n", instructions, (double)(g_get_monotonic_time() - start_us) / 1e6,
           sum);
    scan_free(scan);
    selection_free(selection);
    trace_close(trace);
    return 0;
}

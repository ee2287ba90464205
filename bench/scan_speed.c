/* scan_speed.c: times a scan as an analysis would use it.
 *
 *     scan_speed TRACE NEED...
 *
 * Each NEED is a field of struct scan_request: flow, accesses, events, stacks or objects. It prints the
 * instructions read, the seconds taken from before the trace was opened, and a sum of all that it saw. */
#include <inttypes.h>
#include <stdio.h>

#include "scan/scan.h"

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: scan_speed TRACE NEED...\n", stderr);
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
    const char *const *needs = (const char *const *)argv + 2;
    struct scan *scan =
        scan_new(selection, (struct scan_request){.flow = g_strv_contains(needs, "flow"),
                                                  .accesses = g_strv_contains(needs, "accesses"),
                                                  .events = g_strv_contains(needs, "events"),
                                                  .stacks = g_strv_contains(needs, "stacks"),
                                                  .objects = g_strv_contains(needs, "objects")});
    for (const struct batch *batch; (batch = scan_next(scan));) {
        instructions += batch->instruction_count;
        sum += batch->stack ? batch->stack->depth : 0;
        if (batch->type != BATCH_INSTRUCTIONS)
            continue;
        for (size_t i = 0; i < batch->flow.run_count; i++)
            sum += batch->flow.runs[i].block->pc;
        for (size_t i = 0; i < batch->accesses.count; i++)
            sum += batch->accesses.address[i];
    }
    printf("%" PRIu64 " %.6f %" PRIu64 "\n", instructions, (double)(g_get_monotonic_time() - start_us) / 1e6,
           sum);
    scan_free(scan);
    selection_free(selection);
    trace_close(trace);
    return 0;
}

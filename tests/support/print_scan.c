/* print_scan.c: shows the tests what only a scan can tell.
 *
 *     print_scan stacks TRACE FROM     each marker's name, '|', and the program's functions on its stack
 *     print_scan writes TRACE OBJECT   the thread and address of each write to the object, in time order */
#include <inttypes.h>
#include <stdio.h>

#include "model/event_kinds.h"
#include "scan/scan.h"
#include "symbols/locator.h"

static void print_stacks(struct trace *trace, struct scan *scan)
{
    const struct trace_info *info = trace_info(trace);
    struct locator *locator = locator_new(trace);
    for (const struct batch *batch; (batch = scan_next(scan));) {
        if (batch->event->type != EVENT_VALUE)
            continue;
        const struct site *site = &info->sites[event_subject(batch->event)];
        printf("%s|", site->name);
        for (const struct call_frame *frame = batch->stack; frame; frame = frame->caller) {
            const struct symbol *symbol = locator_address(locator, frame->call).symbol;
            if (frame->call.module == site->module && symbol && symbol->name[0] != '_')
                printf(" %.*s", (int)strcspn(symbol->name, "."), symbol->name);
        }
        putchar('\n');
    }
    locator_free(locator);
}

static void print_writes(struct scan *scan)
{
    for (const struct batch *batch; (batch = scan_next(scan));) {
        for (size_t i = 0; i < batch->accesses.count; i++) {
            if (batch->accesses.kept[i] && batch->accesses.kind[i] == ACCESS_WRITE)
                printf("%" PRIu32 " %" PRIu64 "\n", batch->thread, batch->accesses.address[i]);
        }
    }
}

int main(int argc, char **argv)
{
    g_assert(argc == 4);
    bool stacks = strcmp(argv[1], "stacks") == 0;
    struct criteria criteria = {.from = stacks ? g_ascii_strtoull(argv[3], NULL, 10) : 0,
                                .watches = stacks ? NULL : argv + 3};
    struct trace *trace = trace_open(argv[2], NULL);
    g_assert(trace);
    struct selection *selection = selection_new(trace, &criteria, NULL);
    g_assert(selection);
    struct scan *scan =
        scan_new(selection, stacks ? (struct scan_request){.events = true, .stacks = true}
                                   : (struct scan_request){.accesses = true, .order = SCAN_TIME_ORDER});
    if (stacks)
        print_stacks(trace, scan);
    else
        print_writes(scan);
    scan_free(scan);
    selection_free(selection);
    trace_close(trace);
    return 0;
}

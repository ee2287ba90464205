/* dramsim3.c: a line for each request, with the earliest memory clock at which it may be issued.
 *
 *     0x1f40 WRITE 120
 *
 * The clock goes by instructions, since times in a trace are those of a program that is being recorded. */
#include <inttypes.h>

#include "export/digits.h"
#include "export/dram.h"

/* A guess at how long a request keeps the memory busy, and how long the last takes. */
enum { USUAL_IPC = 2, BUSY_CYCLES = 16, DRAINING_CYCLES = 10000 };

struct clock {
    uint64_t next_cycle, idle_cycle;
};

static void write_request(struct simulation *simulation, struct stream *stream,
                          const struct dram_request *request)
{
    struct clock *clock = stream->state;
    uint64_t ipc = simulation->job->options.ipc ? simulation->job->options.ipc : USUAL_IPC;
    uint64_t cycle = MAX(clock->next_cycle, request->instructions / ipc);
    *clock = (struct clock){cycle + 1, MAX(clock->idle_cycle, cycle) + BUSY_CYCLES};
    char *at = put_address(stream_room(stream), request->address);
    stream_end_line(stream, put_decimal(stpcpy(at, request->is_write ? " WRITE " : " READ "), cycle));
}

static void begin(struct simulation *simulation)
{
    dram_begin(simulation, &simulation->job->options.hierarchy, write_request);
}

/* It stops after -c cycles, whatever remains. */
static char *command(G_GNUC_UNUSED const struct simulation *simulation, const struct stream *stream)
{
    const struct clock *clock = stream->state;
    g_autofree char *start = g_strdup_printf("dramsim3main configs/DDR4_8Gb_x8_3200.ini -c %" PRIu64 " -t ",
                                             clock->idle_cycle + DRAINING_CYCLES);
    return dram_command(stream, start, "");
}

const struct simulator dramsim3 = {
    .ending = ".dramsim3",
    .parting = WHOLE_MACHINE,
    .wants = SCAN_IN_TIME_ORDER,
    .models_caches = true,
    .stream_state_bytes = sizeof(struct clock),
    .begin = begin,
    .end = dram_end,
    .feed = dram_feed,
    .command = command,
};

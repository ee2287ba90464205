/* ramulator.c: the memory traces of Ramulator, with a line for each request.
 *
 *     ST 0x1f40         2, LoadStoreTrace
 *     0x1f40 W          1, --mode=dram */
#include "base/digits.h"
#include "export/simulators/dram.h"

enum { RAMULATOR_2, RAMULATOR_1 };

static void write_request(struct simulation *simulation, struct record_stream *stream,
                          const struct dram_request *request)
{
    char *at = stream_room(stream);
    if (simulation->simulator->variant == RAMULATOR_2)
        at = put_address(stpcpy(at, request->is_write ? "ST " : "LD "), request->address);
    else
        at = stpcpy(put_address(at, request->address), request->is_write ? " W" : " R");
    stream_end_line(stream, at);
}

static void begin(struct simulation *simulation)
{
    dram_begin(simulation, &simulation->job->options.hierarchy, write_request);
}

static char *command(const struct simulation *simulation, const struct record_stream *stream)
{
    return dram_command(
        stream,
        simulation->simulator->variant == RAMULATOR_2
            ? "ramulator2 -f example_config.yaml -p Frontend.impl=LoadStoreTrace -p Frontend.path="
            : "ramulator configs/DDR4-config.cfg --mode=dram ",
        "");
}

#define RAMULATOR(which)                                                                                     \
    {                                                                                                        \
        .ending = ".ramulator", .parting = WHOLE_MACHINE, .variant = (which), .request = {.memory = true},   \
        .models_caches = true, .losses = {DRAM_LOSS_NAMES}, .begin = begin, .end = dram_end,                 \
        .feed = dram_feed, .command = command,                                                               \
    }

const struct simulator ramulator2_memory = RAMULATOR(RAMULATOR_2);
const struct simulator ramulator1_memory = RAMULATOR(RAMULATOR_1);

/* ramulator.c: the memory and processor traces of Ramulator 1 and 2.
 *
 *     ST 0x1f40         2, LoadStoreTrace
 *     0x1f40 W          1, --mode=dram
 *     7 8000 4096       2, SimpleO3, and 1, --mode=cpu: bubbles, a read and perhaps a write-back, all decimal
 *     7 0x1f40 W        1, --mode=cpu with caches of its own
 *
 * Bubbles are the instructions since the previous line that made no request. */
#include <inttypes.h>

#include "export/digits.h"
#include "export/dram.h"

enum { MEMORY_2, MEMORY_1, PROCESSOR_2, PROCESSOR_1, CACHED_1 };
enum { LOST_WRITES = DRAM_LOSSES, LOST_BUBBLES, EXTRA_INSTRUCTIONS };
enum { MAX_WAITING = 256 };

struct processor {
    uint64_t instructions; /* The stream's, up to the latest line. */
    uint64_t simulated;    /* As Ramulator counts them: each line is one, and so is each bubble. */
    bool takes_write;      /* The latest line is a read alone. */
    /* Ramulator 1 has no line for a write alone, so it waits for a read. */
    uint64_t waiting[MAX_WAITING];
    uint64_t waiting_first, waiting_end;
};

static void write_memory(struct simulation *simulation, struct stream *stream,
                         const struct dram_request *request)
{
    char *at = stream_room(stream);
    if (simulation->simulator->variant == MEMORY_2)
        at = put_address(stpcpy(at, request->is_write ? "ST " : "LD "), request->address);
    else
        at = stpcpy(put_address(at, request->address), request->is_write ? " W" : " R");
    stream_end_line(stream, at);
}

static char *start_line(struct simulation *simulation, struct stream *stream, uint64_t instructions)
{
    struct processor *processor = stream->state;
    bool is_same_instruction = instructions <= processor->instructions;
    uint64_t bubbles = is_same_instruction ? 0 : instructions - processor->instructions - 1;
    uint64_t held = MIN(bubbles, INT32_MAX);
    simulation->losses[EXTRA_INSTRUCTIONS] += is_same_instruction;
    simulation->losses[LOST_BUBBLES] += bubbles - held;
    processor->instructions = instructions;
    processor->simulated += held + 1;
    return stpcpy(put_decimal(stream_room(stream), held), " ");
}

/* Reopens the latest line. A line is far shorter than the room that it was given. */
static void add_write(struct stream *stream, uint64_t address)
{
    stream->at[-1] = ' ';
    stream->at = put_decimal(stream->at, address);
    *stream->at++ = '\n';
    ((struct processor *)stream->state)->takes_write = false;
}

static void write_processor(struct simulation *simulation, struct stream *stream,
                            const struct dram_request *request)
{
    struct processor *processor = stream->state;
    if (!request->is_write) {
        stream_end_line(stream,
                        put_decimal(start_line(simulation, stream, request->instructions), request->address));
        processor->takes_write = true;
        if (processor->waiting_first < processor->waiting_end)
            add_write(stream, processor->waiting[processor->waiting_first++ % MAX_WAITING]);
    } else if (processor->takes_write) {
        add_write(stream, request->address);
    } else if (simulation->simulator->variant == PROCESSOR_2) {
        stream_end_line(stream, stpcpy(start_line(simulation, stream, request->instructions), "-1"));
        add_write(stream, request->address);
    } else if (processor->waiting_end - processor->waiting_first < MAX_WAITING) {
        processor->waiting[processor->waiting_end++ % MAX_WAITING] = request->address;
    } else {
        simulation->losses[LOST_WRITES]++;
    }
}

static void write_cached(struct simulation *simulation, struct stream *stream,
                         const struct dram_request *request)
{
    char *at = put_address(start_line(simulation, stream, request->instructions), request->address);
    stream_end_line(stream, stpcpy(at, request->is_write ? " W" : " R"));
}

static void begin(struct simulation *simulation)
{
    unsigned variant = simulation->simulator->variant;
    struct cache_config hierarchy = simulation->job->options.hierarchy;
    struct level_config *levels = hierarchy.levels;
    /* SimpleO3 has a last level of its own. */
    if (variant == PROCESSOR_2 && levels[LEVEL_LLC].source != GEOMETRY_GIVEN &&
        (levels[LEVEL_L1D].lines || levels[LEVEL_L2].lines))
        levels[LEVEL_LLC] = (struct level_config){0};
    if (variant == CACHED_1)
        dram_begin(simulation, NULL, write_cached);
    else
        dram_begin(simulation, &hierarchy, variant <= MEMORY_1 ? write_memory : write_processor);
}

static void finish(struct simulation *simulation, struct stream *stream)
{
    const struct processor *processor = stream->state;
    simulation->losses[LOST_WRITES] += processor->waiting_end - processor->waiting_first;
}

/* A processor trace is repeated until the given number of instructions have run. */
static char *command(const struct simulation *simulation, const struct stream *stream)
{
    const struct processor *processor = stream->state;
    unsigned variant = simulation->simulator->variant;
    if (variant == MEMORY_2)
        return dram_command(
            stream, "ramulator2 -f config.yaml -p Frontend.impl=LoadStoreTrace -p Frontend.path=", "");
    if (variant == MEMORY_1)
        return dram_command(stream, "ramulator configs/DDR4-config.cfg --mode=dram ", "");
    g_autofree char *end =
        variant == PROCESSOR_2
            ? g_strdup_printf(" -p Frontend.num_expected_insts=%" PRIu64, processor->simulated)
            : g_strdup_printf("  # with cache = %s and expected_limit_insts = %" PRIu64,
                              variant == CACHED_1 ? "all" : "no", processor->simulated);
    return dram_command(stream,
                        variant == PROCESSOR_2
                            ? "ramulator2 -f config.yaml -p Frontend.impl=SimpleO3 -p 'Frontend.traces[0]'="
                            : "ramulator configs/DDR4-config.cfg --mode=cpu ",
                        end);
}

#define RAMULATOR(which, how_parted)                                                                         \
    {                                                                                                        \
        .ending = ".ramulator", .parting = (how_parted), .variant = (which),                                 \
        .wants = (which) == CACHED_1 ? 0 : SCAN_IN_TIME_ORDER, .models_caches = (which) != CACHED_1,         \
        .losses = {"prefetches and flushes left out",                                                        \
                   "writes left out, for want of a read to share a line with",                               \
                   "bubbles left out, beyond 2^31 - 1 in a line",                                            \
                   "further lines of one instruction, which Ramulator counts as instructions"},              \
        .stream_state_bytes = sizeof(struct processor), .begin = begin, .end = dram_end, .finish = finish,   \
        .feed = dram_feed, .command = command,                                                               \
    }

const struct simulator ramulator2_memory = RAMULATOR(MEMORY_2, WHOLE_MACHINE);
const struct simulator ramulator1_memory = RAMULATOR(MEMORY_1, WHOLE_MACHINE);
const struct simulator ramulator2_processor = RAMULATOR(PROCESSOR_2, ONE_THREAD_AND_WINDOW);
const struct simulator ramulator1_processor = RAMULATOR(PROCESSOR_1, ONE_THREAD_AND_WINDOW);
const struct simulator ramulator1_cached = RAMULATOR(CACHED_1, ONE_THREAD_AND_WINDOW);

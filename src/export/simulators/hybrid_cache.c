/* hybrid_cache.c: the input of gvaumour/cache-simulator.
 *
 *     #!0x7ffc0000aff8 2 8 0 0x401132      address, kind, size, thread, pc
 *
 * In a file whose name ends in .txt a record is a line. In any other it is padded with NULs to a slot, and a
 * newline would spoil its pc. The simulator ignores the size, so each 64-byte line gets a record. */
#include "base/digits.h"
#include "export/simulators/simulator.h"

enum { LOST_HINTS, LOST_LONG };
enum { SLOT_BYTES = 50 };

/* A stream's state is a map64, from a thread to one more than its number in the file. */
static uint64_t number_thread(struct map64 *numbers, uint32_t thread)
{
    uint64_t *number = map64_at(numbers, thread);
    if (!*number)
        *number = numbers->count;
    return *number - 1;
}

static char *put_record(char *at, const struct reference *reference, uint64_t thread)
{
    at = put_address(stpcpy(at, "#!"), reference->address);
    *at++ = ' ';
    *at++ = (char)('0' + reference->kind); /* The simulator numbers the kinds of access as furrow does. */
    *at++ = ' ';
    at = put_decimal(at, reference->size);
    *at++ = ' ';
    at = put_decimal(at, thread);
    *at++ = ' ';
    return put_address(at, reference->pc);
}

static void write_record(struct simulation *simulation, struct record_stream *stream,
                         const struct reference *part, uint64_t thread, bool is_text)
{
    char *start = stream_room(stream), *end = put_record(start, part, thread);
    if (is_text) {
        stream_end_line(stream, end);
    } else if (end - start < SLOT_BYTES) {
        memset(end, 0, SLOT_BYTES);
        stream->at = start + SLOT_BYTES;
        stream->records++;
    } else {
        simulation->losses[LOST_LONG]++;
    }
}

static void feed(struct simulation *simulation, struct record_stream *stream, const struct batch *batch,
                 G_GNUC_UNUSED uint64_t warm)
{
    const char *pattern = simulation->job->pattern;
    bool is_text = g_str_has_suffix(pattern, ".txt") || strcmp(pattern, "-") == 0;
    uint64_t thread = number_thread(stream->state, batch->thread);
    struct references walk = {.batch = batch};
    for (struct reference next, part; references_next(&walk, &next);) {
        if (next.kind > ACCESS_WRITE) {
            simulation->losses[LOST_HINTS] += next.kept;
            continue;
        }
        while (next.kept && reference_take_line(&next, &part))
            write_record(simulation, stream, &part, thread, is_text);
    }
}

static void finish(G_GNUC_UNUSED struct simulation *simulation, struct record_stream *stream)
{
    map64_clear(stream->state);
}

/* With more cores it aborts at the first line that two of them touch. */
static char *command(G_GNUC_UNUSED const struct simulation *simulation, const struct record_stream *stream)
{
    g_autofree char *word = stream_word(stream, false);
    return g_strconcat("roeval -n 1 ", word, strcmp(stream->name, "-") == 0 ? ".txt" : "", NULL);
}

const struct simulator hybrid_cache = {
    .ending = ".out",
    .parting = ONE_ADDRESS_SPACE,
    .request = {.order = SCAN_TIME_ORDER},
    .unreadable = 1 << PACKING_XZ | 1 << PACKING_ZSTD,
    .gzip_ending = ".out",
    .losses = {"prefetches and flushes left out",
               "records left out, too long for a slot (a .txt file holds them)"},
    .warmup_flaw = WARMUP_IS_COUNTED,
    .stream_state_bytes = sizeof(struct map64),
    .finish = finish,
    .feed = feed,
    .command = command,
};

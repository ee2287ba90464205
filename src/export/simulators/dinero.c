/* dinero.c: Dinero IV's two text formats. All numbers are hex, the size too.
 *
 *     w 7ffc0000aff8 10      extended: a 16-byte write
 *     1 7ffc0000aff8         din: it takes the aligned 4 bytes there, so each 64-byte line gets a record */
#include "base/digits.h"
#include "export/simulators/simulator.h"

enum { EXTENDED, DIN };
enum { LOST_SIZES };
enum { MAX_SIZE_BYTES = 0xffff, PART_BYTES = 0x8000, DIN_BYTES = 4 };

/* A prefetch is a read that prefetches nothing itself. A flush is a copy-back, and then an invalidation
 * unless it keeps the line. */
enum { INVALIDATE = ACCESS_KINDS };
static const char labels[][ACCESS_KINDS + 2] = {[EXTENDED] = "irwmcv", [DIN] = "201345"};

static inline void write_line(struct record_stream *stream, unsigned variant, unsigned kind, uint64_t address,
                              uint32_t size_bytes)
{
    char *at = stream_room(stream);
    *at++ = labels[variant][kind];
    *at++ = ' ';
    at = put_hex(at, address, 1);
    if (variant == EXTENDED) {
        *at++ = ' ';
        if (size_bytes < 16)
            *at++ = "0123456789abcdef"[size_bytes];
        else
            at = put_hex(at, size_bytes, 1);
    }
    stream_end_line(stream, at);
}

static inline void write_part(struct record_stream *stream, unsigned variant, const struct reference *part)
{
    write_line(stream, variant, part->kind, part->address, part->size);
    if (part->kind == ACCESS_FLUSH && part->variant != VARIANT_WRITE_BACK && part->variant != VARIANT_DEMOTE)
        write_line(stream, variant, INVALIDATE, part->address, part->size);
}

static void write_extended(struct record_stream *stream, struct reference rest)
{
    for (; rest.size > MAX_SIZE_BYTES; rest.size -= PART_BYTES, rest.address += PART_BYTES)
        write_line(stream, EXTENDED, rest.kind, rest.address, PART_BYTES);
    write_part(stream, EXTENDED, &rest);
}

/* Dinero splits an extended record at its blocks in the same way. */
static void write_din(struct simulation *simulation, struct record_stream *stream, struct reference rest)
{
    simulation->losses[LOST_SIZES] += rest.address % DIN_BYTES + rest.size > DIN_BYTES;
    for (struct reference part; reference_take_line(&rest, &part);)
        write_part(stream, DIN, &part);
}

static void feed(struct simulation *simulation, struct record_stream *stream, const struct batch *batch,
                 G_GNUC_UNUSED uint64_t warm)
{
    unsigned variant = simulation->simulator->variant;
    struct references walk = {.batch = batch};
    for (struct reference next; references_next(&walk, &next);) {
        if (!next.kept || next.size == 0) /* To Dinero, no bytes are the whole cache. */
            continue;
        if (variant == EXTENDED)
            write_extended(stream, next);
        else
            write_din(simulation, stream, next);
    }
}

static char *command(const struct simulation *simulation, const struct record_stream *stream)
{
    g_autofree char *word = stream_word(stream, false);
    g_autofree char *dinero = g_strdup_printf("dineroIV -informat %c -l1-isize 32k -l1-ibsize 64 -l1-iassoc "
                                              "8 -l1-dsize 32k -l1-dbsize 64 -l1-dassoc 8",
                                              simulation->simulator->variant == DIN ? 'd' : 'D');
    if (stream->packing == PACKING_NONE)
        return g_strdup_printf("%s < %s", dinero, word);
    return g_strdup_printf("%s -dc %s | %s", packers[stream->packing].program, word, dinero);
}

const struct simulator dinero_extended = {
    .ending = ".xdin",
    .parting = ONE_ADDRESS_SPACE,
    .request = {.order = SCAN_TIME_ORDER},
    .variant = EXTENDED,
    .warmup_flaw = WARMUP_IS_COUNTED,
    .feed = feed,
    .command = command,
};

const struct simulator dinero_din = {
    .ending = ".din",
    .parting = ONE_ADDRESS_SPACE,
    .request = {.order = SCAN_TIME_ORDER},
    .variant = DIN,
    .warmup_flaw = WARMUP_IS_COUNTED,
    .losses = {"records that reach past the aligned 4 bytes that this format takes them for, which matters "
               "with blocks below 64 bytes"},
    .feed = feed,
    .command = command,
};

/* champsim.c: one 64-byte record for each instruction. A block's instructions are decoded once; a run copies
 * them, and its accesses then take the free slots. */
#include <inttypes.h>

#include "export/champsim_head.h"
#include "export/simulator.h"

enum { LOST_ADDRESSES, LOST_HINTS, LOST_REGISTERS, FALSE_TARGETS };

struct record {
    struct champsim_head head;
    uint64_t written[2], read[4]; /* 0 is no address. */
};

G_STATIC_ASSERT(sizeof(struct record) == 64 && BLOCK_MAX_INSTRUCTIONS * 64 <= STREAM_ROOM_BYTES);

/* A block has one for each instruction, and one more. */
struct template
{
    struct champsim_head head;
    uint32_t registers_lost_before;
};

struct position {
    uint64_t next_instr; /* Of the instruction after the latest record. */
    bool met_signal;     /* Since that record. */
};

static void begin(struct simulation *simulation)
{
    simulation->state = g_ptr_array_new_with_free_func(g_free);
}

static void end(struct simulation *simulation)
{
    g_ptr_array_unref(simulation->state);
}

static const struct template *templates_of(GPtrArray *by_block, const struct block *block)
{
    if (block->id >= by_block->len)
        g_ptr_array_set_size(by_block, (int)block->id + 1);
    if (G_LIKELY(by_block->pdata[block->id]))
        return by_block->pdata[block->id];
    struct template *all = g_new0(struct template, block->instruction_count + 1);
    for (unsigned i = 0; i < block->instruction_count; i++)
        all[i + 1].registers_lost_before =
            all[i].registers_lost_before + champsim_describe(block, i, &all[i].head);
    return by_block->pdata[block->id] = all;
}

static void write_run(struct simulation *simulation, struct stream *stream, const struct run *run)
{
    const struct template *templates = templates_of(simulation->state, run->block) + run->first;
    struct record *records = (struct record *)stream_room(stream);
    unsigned count = run->count;
    for (unsigned i = 0; i < count; i++)
        records[i] = (struct record){.head = templates[i].head};
    records[count - 1].head.is_taken |= records[count - 1].head.is_branch & run->taken;
    simulation->losses[LOST_REGISTERS] +=
        templates[count].registers_lost_before - templates[0].registers_lost_before;
    stream->at = (char *)(records + count);
    stream->records += count;
}

/* Places the accesses from `first` that belong to records before `end`, which is that of `next_instr`. */
static size_t place_accesses(uint64_t *losses, const struct piece *piece, size_t first, struct record *end,
                             uint64_t next_instr)
{
    size_t i = first;
    for (; i < piece->access_count && piece->access_instr[i] < next_instr; i++) {
        if (piece->kept && !piece->kept[i])
            continue;
        if (piece->kind[i] > ACCESS_WRITE) {
            losses[LOST_HINTS]++;
            continue;
        }
        struct record *record = end - (next_instr - piece->access_instr[i]);
        bool writes = piece->kind[i] == ACCESS_WRITE;
        uint64_t *slot = writes ? record->written : record->read;
        const uint64_t *last =
            slot + (writes ? G_N_ELEMENTS(record->written) : G_N_ELEMENTS(record->read)) - 1;
        while (*slot && slot < last)
            slot++;
        if (*slot || !piece->address[i])
            losses[LOST_ADDRESSES]++;
        else
            *slot = GUINT64_TO_LE(piece->address[i]);
    }
    return i;
}

static void feed(struct simulation *simulation, struct stream *stream, const struct piece *piece,
                 G_GNUC_UNUSED uint64_t warm)
{
    struct position *position = stream->state;
    if (!piece->in_function)
        return;
    bool follows_on = stream->records && position->next_instr == piece->instr;
    if (piece->run_count == 0) {
        if (follows_on)
            place_accesses(simulation->losses, piece, 0, (struct record *)stream->at, piece->instr);
        return;
    }
    if (stream->records && (!follows_on || piece->after_gap || position->met_signal))
        simulation->losses[FALSE_TARGETS] += ((struct record *)stream->at)[-1].head.is_taken;
    uint64_t next_instr = piece->instr;
    size_t next_access = 0;
    for (const struct run *run = piece->runs; run < piece->runs + piece->run_count; run++) {
        write_run(simulation, stream, run);
        next_instr += run->count;
        next_access =
            place_accesses(simulation->losses, piece, next_access, (struct record *)stream->at, next_instr);
    }
    *position = (struct position){.next_instr = next_instr};
}

static void notice_event(struct stream *stream, const struct event *event)
{
    ((struct position *)stream->state)->met_signal |= event->type == EVENT_SIGNAL;
}

/* Unless it is given, the warm-up would be a fifth more. The last record only tells where a branch went. */
static char *command(G_GNUC_UNUSED const struct simulation *simulation, const struct stream *stream)
{
    g_autofree char *word = stream_word(stream, false);
    return g_strdup_printf("champsim --warmup-instructions %" PRIu64 " --simulation-instructions %" PRIu64
                           " %s",
                           stream->warmup_instructions, MAX(stream->instructions, 1) - 1, word);
}

const struct simulator champsim = {
    .ending = ".champsim.xz",
    .parting = ONE_THREAD_AND_WINDOW,
    .wants = SCAN_EVENTS,
    .skips_warmup = true,
    .unreadable = 1 << PACKING_ZSTD,
    .losses = {"addresses left out, beyond an instruction's 4 reads and 2 writes",
               "prefetches and flushes left out",
               "registers left out, beyond an instruction's 4 read and 2 written",
               "taken branches with a false target, since a gap or a signal follows"},
    .stream_state_bytes = sizeof(struct position),
    .begin = begin,
    .end = end,
    .event = notice_event,
    .feed = feed,
    .command = command,
};

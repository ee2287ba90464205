#include "trace/rows.h"

#include "trace/player.h"
#include "trace/timeline.h"

struct row_reader {
    struct decoder *decoder;
    const struct chunk *next_chunk;
    size_t chunks_left;
    uint64_t from, end;
    bool wants_events;

    const struct chunk *chunk; /* The loaded one, or NULL. */
    struct access_plan plan;
    struct timeline timeline;
    struct player player;
    unsigned next_instruction; /* In the player's record. */
    struct expansion expansion;
    bool has_event;
    struct event next_event, event;
    struct row row;
};

struct row_reader *row_reader_new(struct trace *trace, uint32_t thread, const struct row_range *range)
{
    struct row_reader *reader = g_new0(struct row_reader, 1);
    reader->decoder = decoder_new(trace);
    reader->from = range->from;
    reader->end = range->from + MIN(range->count, UINT64_MAX - range->from);
    reader->wants_events = range->events;
    reader->row.thread = thread;
    reader->next_chunk = row_range_first_chunk(trace, thread, range);
    if (reader->next_chunk) {
        const struct thread *owner = &trace_info(trace)->threads[thread];
        reader->chunks_left = owner->chunk_count - (size_t)(reader->next_chunk - owner->chunks);
    }
    return reader;
}

const struct chunk *row_range_first_chunk(const struct trace *trace, uint32_t thread,
                                          const struct row_range *range)
{
    /* The events that precede an instruction may close the chunk before its own. */
    uint64_t first = range->events && range->from ? range->from - 1 : range->from;
    return range->count ? trace_find_chunk(trace, thread, first) : NULL;
}

void row_reader_free(struct row_reader *reader)
{
    if (!reader)
        return;
    decoder_free(reader->decoder);
    access_plan_free(&reader->plan);
    timeline_free(&reader->timeline);
    g_free(reader);
}

static void take_next_event(struct row_reader *reader)
{
    do
        reader->has_event = reader->wants_events && decoder_event(reader->decoder, &reader->next_event);
    while (reader->has_event && reader->next_event.instr < reader->from);
}

/* Plays up to the instruction, which counts from the chunk's start, without making rows. */
static void seek(struct row_reader *reader, uint64_t instr)
{
    struct player *player = &reader->player;
    while (player_next_record(player) && player->instr + player->edge->instruction_count <= instr)
        continue;
    reader->next_instruction = player->edge ? (unsigned)(instr - player->instr) : 0;
    while (player->edge && player_next_op(player, reader->next_instruction))
        continue;
}

static bool load_next_chunk(struct row_reader *reader)
{
    reader->chunk = NULL;
    while (!reader->chunk) {
        if (reader->chunks_left == 0 || reader->next_chunk->first_instruction >= reader->end)
            return false;
        if (decoder_load(reader->decoder, reader->next_chunk, DECODE_ACCESSES, NULL))
            reader->chunk = reader->next_chunk;
        reader->next_chunk++;
        reader->chunks_left--;
    }
    decoder_trim(reader->decoder); /* A merge keeps many readers. */
    const struct loaded_chunk *loaded = decoder_loaded(reader->decoder);
    access_plan_build(&reader->plan, &loaded->records, NULL);
    timeline_build(&reader->timeline, loaded, &reader->plan);
    player_start(&reader->player, loaded);
    seek(reader, reader->from - MIN(reader->from, reader->chunk->first_instruction));
    take_next_event(reader);
    return true;
}

static bool make_access_row(struct row_reader *reader)
{
    struct access access;
    if (!reader->player.edge ||
        !player_next_access(&reader->player, reader->next_instruction, &reader->expansion, &access))
        return false;
    reader->row.kind = access.kind;
    reader->row.address = access.address;
    reader->row.size = access.size;
    return true;
}

static void make_event_row(struct row_reader *reader)
{
    struct row *row = &reader->row;
    reader->event = reader->next_event;
    take_next_event(reader);
    row->event = &reader->event;
    row->instr = reader->event.instr;
    row->time_ns = reader->event.time_ns;
    if (row->instr > reader->chunk->first_instruction) {
        uint64_t earliest_ns =
            timeline_time_ns(&reader->timeline, row->instr - reader->chunk->first_instruction - 1);
        row->time_ns = MAX(row->time_ns, earliest_ns);
    }
}

static void make_fetch_row(struct row_reader *reader, uint64_t instr)
{
    struct row *row = &reader->row;
    row->event = NULL;
    row->instr = instr;
    row->time_ns = timeline_time_ns(&reader->timeline, instr - reader->chunk->first_instruction);
    row->block = reader->player.edge->block;
    row->instruction = &row->block->instructions[reader->next_instruction];
    row->kind = ACCESS_FETCH;
    row->size = row->instruction->length;
    row->address = row->pc = instruction_pc(row->block, reader->next_instruction++);
}

/* False when the loaded chunk has no more rows in the range. */
static bool make_row(struct row_reader *reader)
{
    struct player *player = &reader->player;
    if (make_access_row(reader))
        return true;
    if (player->edge && reader->next_instruction == player->edge->instruction_count) {
        player_next_record(player);
        reader->next_instruction = 0;
    }
    uint64_t instr = reader->chunk->first_instruction + player->instr + reader->next_instruction;
    if (instr >= reader->end)
        return false;
    if (reader->has_event && reader->next_event.instr <= instr)
        make_event_row(reader);
    else if (player->edge)
        make_fetch_row(reader, instr);
    else
        return false;
    return true;
}

const struct row *row_reader_next(struct row_reader *reader)
{
    while (!reader->chunk || !make_row(reader)) {
        if (!load_next_chunk(reader))
            return NULL;
    }
    return &reader->row;
}

/* block_decode.c: a chunk uses a few blocks of many frames, so opening a frame only finds where each shape
 * starts, and a shape is built when it is asked for. */
#include "model/recipe.h"
#include "trace/codec/block_columns.h"
#include "trace/codec/records.h"
#include "trace/file/section.h"

struct shape_entry {
    uint64_t address;
    uint32_t starts[SHAPE_COLUMNS];
    uint32_t built_bytes;
};

struct shape_table {
    struct buffer columns[SHAPE_COLUMNS];
    size_t module_count;
    uint32_t count;
    struct shape_entry entries[];
};

bool block_span_read(struct cursor *head, struct block_span *span)
{
    span->first_block = (uint32_t)cursor_at_most(head, UINT32_MAX - FRAME_MAX_BLOCKS);
    span->block_count = (uint32_t)cursor_at_most(head, FRAME_MAX_BLOCKS);
    span->first_shape = (uint32_t)cursor_at_most(head, span->first_block);
    span->shape_count = (uint32_t)cursor_at_most(head, span->block_count);
    return !head->failed && span->block_count > 0;
}

static void read_counts(struct cursor *in, size_t module_count, struct block *shape, struct block_exit *exits)
{
    shape->module = (uint32_t)(cursor_at_most(in, module_count) - 1);
    shape->instruction_count = (uint16_t)cursor_at_most(in, BLOCK_MAX_INSTRUCTIONS);
    shape->op_count = (uint16_t)cursor_at_most(in, BLOCK_MAX_OPS);
    shape->exit_count = (uint16_t)cursor_at_most(in, BLOCK_MAX_EXITS);
    for (unsigned i = 0, covered = 0; i < shape->exit_count; i++) {
        unsigned both = (unsigned)cursor_at_most(in, (BLOCK_MAX_INSTRUCTIONS - covered) << 1 | 1);
        covered += both >> 1;
        exits[i] = (struct block_exit){.instruction_count = (uint8_t)covered, .taken = both & 1};
    }
}

/* Returns the size of their code. */
static uint16_t skip_instructions(struct cursor *columns, unsigned count)
{
    struct cursor in = cursor_take(&columns[COLUMN_INSTRUCTIONS], count);
    unsigned code_bytes = 0, jumps = 0;
    for (; in.at < in.end; in.at++) {
        code_bytes += *in.at & 15;
        jumps += *in.at / INSTRUCTION_JUMPED;
    }
    while (jumps--)
        cursor_number(&columns[COLUMN_JUMPS]);
    return (uint16_t)code_bytes;
}

static void skip_ops(struct cursor *columns, unsigned count)
{
    static const uint8_t byte_fields[16] = {0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4};
    struct cursor in = columns[COLUMN_OPS];
    unsigned constants = 0;
    for (; count && !in.failed; count--) {
        if (cursor_byte(&in) >> 5 == OP_ADVANCE_ESCAPE)
            cursor_byte(&in);
        unsigned fields = cursor_byte(&in);
        cursor_take(&in, byte_fields[fields & (HAS_TARGET | HAS_BASE | HAS_INDEX | HAS_SHIFT)]);
        for (bool more = fields & HAS_KIND_AND_SIZE; more;)
            more = cursor_byte(&in) & 0x80;
        cursor_take(&in, fields & HAS_EXTRAS ? 3 : 0);
        constants += (fields & HAS_CONSTANT) != 0;
    }
    columns[COLUMN_OPS] = in;
    for (in = columns[COLUMN_CONSTANTS]; constants;)
        constants -= cursor_byte(&in) < 0x80;
    columns[COLUMN_CONSTANTS] = in;
}

struct shape_table *shape_table_open(struct cursor body, const struct block_span *span, size_t module_count)
{
    struct shape_table *table = g_malloc0(sizeof *table + span->shape_count * sizeof *table->entries);
    table->module_count = module_count;
    table->count = span->shape_count;
    struct cursor columns[SHAPE_COLUMNS];
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
        columns[i] = section_get(body, i + 1, COLUMN_MAX_BYTES, &table->columns[i]);

    uint64_t address = 0;
    for (struct shape_entry *entry = table->entries; entry < table->entries + table->count; entry++) {
        entry->address = address += cursor_signed(&columns[COLUMN_ADDRESSES]);
        for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
            entry->starts[i] = (uint32_t)(table->columns[i].size - cursor_left(&columns[i]));
        struct block counts;
        read_counts(&columns[COLUMN_COUNTS], module_count, &counts, (struct block_exit[BLOCK_MAX_EXITS]){0});
        counts.code_bytes = skip_instructions(columns, counts.instruction_count);
        entry->built_bytes = (uint32_t)shape_bytes(&counts);
        cursor_take(&columns[COLUMN_CODE], counts.code_bytes);
        skip_ops(columns, counts.op_count);
    }
    for (unsigned i = 0; table && i < SHAPE_COLUMNS; i++) {
        if (!cursor_finished(&columns[i]))
            shape_table_free(g_steal_pointer(&table));
    }
    return table;
}

void shape_table_free(struct shape_table *table)
{
    if (!table)
        return;
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
        buffer_free(&table->columns[i]);
    g_free(table);
}

size_t shape_table_bytes(const struct shape_table *table)
{
    size_t total = sizeof *table + table->count * sizeof *table->entries;
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
        total += table->columns[i].capacity;
    return total;
}

size_t shape_table_shape_bytes(const struct shape_table *table, uint32_t index)
{
    return table->entries[index].built_bytes;
}

static struct op read_op(struct cursor *columns, unsigned previous_instruction)
{
    struct cursor *in = &columns[COLUMN_OPS];
    uint8_t first = cursor_byte(in);
    unsigned advance = first >> 5 == OP_ADVANCE_ESCAPE ? cursor_byte(in) : first >> 5;
    unsigned fields = cursor_byte(in);
    struct op op = {.code = first & 31, .narrow = fields & IS_NARROW};
    op.instruction = (uint8_t)MIN(previous_instruction + advance, BLOCK_MAX_INSTRUCTIONS);
    op.target = fields & HAS_TARGET ? cursor_byte(in) : REGISTER_ZERO;
    op.base = fields & HAS_BASE ? cursor_byte(in) : REGISTER_ZERO;
    op.index = fields & HAS_INDEX ? cursor_byte(in) : REGISTER_ZERO;
    op.shift = fields & HAS_SHIFT ? cursor_byte(in) : 0;
    if (fields & HAS_KIND_AND_SIZE) {
        uint64_t both = cursor_at_most(in, UINT16_MAX << 3 | 7);
        op.size = (uint16_t)(both >> 3);
        op.kind = both & 7;
    }
    if (fields & HAS_EXTRAS) {
        op.second_kind = cursor_byte(in);
        op.first_lane = cursor_byte(in);
        op.lane_count = cursor_byte(in);
    }
    if (fields & HAS_CONSTANT)
        op.constant = (int64_t)cursor_signed(&columns[COLUMN_CONSTANTS]);
    return op;
}

static bool read_instructions(struct cursor *columns, struct block *shape, struct instruction *instructions)
{
    uint64_t offset = 0;
    for (unsigned i = 0; i < shape->instruction_count; i++) {
        uint8_t byte = cursor_byte(&columns[COLUMN_INSTRUCTIONS]), length = byte & 15;
        if (byte & INSTRUCTION_JUMPED)
            offset += cursor_signed(&columns[COLUMN_JUMPS]);
        if ((int64_t)offset != (int32_t)offset)
            return false;
        instructions[i] = (struct instruction){(int32_t)offset, shape->code_bytes, length, byte >> 4 & 7};
        offset += length;
        shape->code_bytes += length;
    }
    return true;
}

/* One allocation. Opening has shown that every column is long enough. */
struct block *shape_table_build(const struct shape_table *table, uint32_t index,
                                enum architecture architecture)
{
    g_assert(index < table->count);
    const struct shape_entry *entry = &table->entries[index];
    struct cursor columns[SHAPE_COLUMNS];
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++) {
        columns[i] = cursor_over(table->columns[i].bytes, table->columns[i].size);
        cursor_take(&columns[i], entry->starts[i]);
    }
    struct block counts = {
        .pc = entry->address, .architecture = architecture, .code = columns[COLUMN_CODE].at};
    struct block_exit exits[BLOCK_MAX_EXITS];
    read_counts(&columns[COLUMN_COUNTS], table->module_count, &counts, exits);

    struct block *shape = g_malloc(entry->built_bytes);
    struct op *ops = (struct op *)(shape + 1);
    struct instruction *instructions = (struct instruction *)(ops + counts.op_count);
    *shape = counts;
    shape->ops = ops;
    shape->instructions = instructions;
    struct tally *tallies = (struct tally *)(instructions + counts.instruction_count);
    shape->tallies = tallies;
    shape->exits = memcpy(tallies + counts.exit_count, exits, counts.exit_count * sizeof *exits);
    for (unsigned i = 0, instruction = 0; i < counts.op_count; instruction = ops[i++].instruction)
        ops[i] = read_op(columns, instruction);
    if (!read_instructions(columns, shape, instructions) || columns[COLUMN_OPS].failed ||
        columns[COLUMN_CONSTANTS].failed || !block_check(shape, NULL)) {
        g_free(shape);
        return NULL;
    }
    shape->code =
        memcpy((uint8_t *)shape + entry->built_bytes - shape->code_bytes, counts.code, shape->code_bytes);
    block_tally(shape, tallies);
    return shape;
}

bool placements_decode(struct cursor body, const struct block_span *span, struct block_placement *placements)
{
    struct buffer storage = {0};
    struct cursor in = section_get(body, COLUMN_PLACEMENTS + 1, COLUMN_MAX_BYTES, &storage);
    uint64_t shape = 0, bias = 0;
    for (uint32_t i = 0; i < span->block_count; i++) {
        shape += cursor_signed(&in);
        bias += cursor_signed(&in);
        in.failed |= shape >= span->first_shape + span->shape_count;
        placements[i] = (struct block_placement){.shape = (uint32_t)shape, .bias = bias};
    }
    bool sound = cursor_finished(&in);
    buffer_free(&storage);
    return sound;
}

#include "trace/block_codec.h"

#include <xxhash.h>

#include "trace/recipe.h"
#include "trace/section.h"

/* A column's section tag is one more than its number. */
enum column {
    COLUMN_ADDRESSES,
    COLUMN_COUNTS,
    COLUMN_INSTRUCTIONS,
    COLUMN_JUMPS,
    COLUMN_CODE,
    COLUMN_OPS,
    COLUMN_CONSTANTS,
    SHAPE_COLUMNS,
    COLUMN_PLACEMENTS = SHAPE_COLUMNS,
    COLUMNS,
};

enum {
    COLUMN_FULL_BYTES = 512 << 10, /* No one block takes as much again. */
    COLUMN_MAX_BYTES = 1 << 20,
    BLOCKS_LEVEL = 1,
    INSTRUCTION_JUMPED = 0x80, /* It does not lie right behind the one before. */
    OP_ADVANCE_ESCAPE = 7,
};

/* The fields that an operation stores, where they differ from those of an unused one. */
enum {
    HAS_TARGET = 1 << 0,
    HAS_BASE = 1 << 1,
    HAS_INDEX = 1 << 2,
    HAS_SHIFT = 1 << 3,
    HAS_KIND_AND_SIZE = 1 << 4,
    HAS_CONSTANT = 1 << 5,
    HAS_EXTRAS = 1 << 6,
    IS_NARROW = 1 << 7,
};

struct known_shape {
    XXH128_hash_t hash;
    uint32_t number;
};

struct block_packer {
    GHashTable *known_shapes;
    struct block_span span;
    struct buffer columns[COLUMNS];
    uint64_t address; /* Of the frame's latest shape. */
    struct block_placement placement;
};

bool block_span_read(struct cursor *head, struct block_span *span)
{
    span->first_block = (uint32_t)cursor_at_most(head, UINT32_MAX - FRAME_MAX_BLOCKS);
    span->block_count = (uint32_t)cursor_at_most(head, FRAME_MAX_BLOCKS);
    span->first_shape = (uint32_t)cursor_at_most(head, span->first_block);
    span->shape_count = (uint32_t)cursor_at_most(head, span->block_count);
    return !head->failed && span->block_count > 0;
}

static guint known_shape_hash(const void *shape)
{
    return (guint)((const struct known_shape *)shape)->hash.low64;
}

static gboolean known_shape_equal(const void *a, const void *b)
{
    return XXH128_isEqual(((const struct known_shape *)a)->hash, ((const struct known_shape *)b)->hash);
}

struct block_packer *block_packer_new(void)
{
    struct block_packer *packer = g_new0(struct block_packer, 1);
    packer->known_shapes = g_hash_table_new_full(known_shape_hash, known_shape_equal, g_free, NULL);
    return packer;
}

void block_packer_free(struct block_packer *packer)
{
    g_hash_table_unref(packer->known_shapes);
    for (unsigned i = 0; i < COLUMNS; i++)
        buffer_free(&packer->columns[i]);
    g_free(packer);
}

static unsigned op_fields(const struct op *op)
{
    return (op->target != REGISTER_ZERO ? HAS_TARGET : 0) | (op->base != REGISTER_ZERO ? HAS_BASE : 0) |
           (op->index != REGISTER_ZERO ? HAS_INDEX : 0) | (op->shift ? HAS_SHIFT : 0) |
           (op->kind || op->size ? HAS_KIND_AND_SIZE : 0) | (op->constant ? HAS_CONSTANT : 0) |
           (op->second_kind || op->first_lane || op->lane_count ? HAS_EXTRAS : 0) |
           (op->narrow ? IS_NARROW : 0);
}

static void put_op(struct buffer *columns, const struct op *op, unsigned advance)
{
    struct buffer *out = &columns[COLUMN_OPS];
    unsigned fields = op_fields(op);
    buffer_put_byte(out, (uint8_t)(op->code | MIN(advance, OP_ADVANCE_ESCAPE) << 5));
    if (advance >= OP_ADVANCE_ESCAPE)
        buffer_put_byte(out, (uint8_t)advance);
    buffer_put_byte(out, (uint8_t)fields);
    if (fields & HAS_TARGET)
        buffer_put_byte(out, op->target);
    if (fields & HAS_BASE)
        buffer_put_byte(out, op->base);
    if (fields & HAS_INDEX)
        buffer_put_byte(out, op->index);
    if (fields & HAS_SHIFT)
        buffer_put_byte(out, op->shift);
    if (fields & HAS_KIND_AND_SIZE)
        buffer_put_number(out, (uint64_t)op->size << 3 | op->kind);
    if (fields & HAS_EXTRAS)
        buffer_put(out, (uint8_t[]){op->second_kind, op->first_lane, op->lane_count}, 3);
    if (fields & HAS_CONSTANT)
        buffer_put_signed(&columns[COLUMN_CONSTANTS], (uint64_t)op->constant);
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

/* All of the shape but its address, which is stored relative to its neighbour's. */
static void put_shape(struct buffer *columns, const struct block *block)
{
    struct buffer *counts = &columns[COLUMN_COUNTS];
    buffer_put_number(counts, (uint32_t)(block->module + 1));
    buffer_put_number(counts, block->instruction_count);
    buffer_put_number(counts, block->op_count);
    buffer_put_number(counts, block->exit_count);
    for (unsigned i = 0, covered = 0; i < block->exit_count; covered = block->exits[i++].instruction_count)
        buffer_put_number(counts, (block->exits[i].instruction_count - covered) << 1 | block->exits[i].taken);

    int64_t expected = 0;
    for (unsigned i = 0; i < block->instruction_count; i++) {
        const struct instruction *instruction = &block->instructions[i];
        int64_t jump = instruction->pc_offset - expected;
        buffer_put_byte(
            &columns[COLUMN_INSTRUCTIONS],
            (uint8_t)(instruction->length | instruction->transfer << 4 | (jump ? INSTRUCTION_JUMPED : 0)));
        if (jump)
            buffer_put_signed(&columns[COLUMN_JUMPS], (uint64_t)jump);
        buffer_put(&columns[COLUMN_CODE], block->code + instruction->code_offset, instruction->length);
        expected = (int64_t)instruction->pc_offset + instruction->length;
    }
    for (unsigned i = 0, instruction = 0; i < block->op_count; instruction = block->ops[i++].instruction)
        put_op(columns, &block->ops[i], block->ops[i].instruction - instruction);
}

/* Writes the shape, and takes it back if it turns out to be a known one. Returns its number. */
static uint32_t intern_shape(struct block_packer *packer, const struct block *block)
{
    size_t starts[SHAPE_COLUMNS];
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
        starts[i] = packer->columns[i].size;
    put_shape(packer->columns, block);

    uint64_t address = block->pc - block->bias;
    XXH128_hash_t parts[SHAPE_COLUMNS] = {[COLUMN_ADDRESSES] = {.low64 = address}};
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++) {
        if (packer->columns[i].size > starts[i])
            parts[i] =
                XXH3_128bits(packer->columns[i].bytes + starts[i], packer->columns[i].size - starts[i]);
    }
    struct known_shape shape = {XXH3_128bits(parts, sizeof parts), g_hash_table_size(packer->known_shapes)};
    const struct known_shape *known = g_hash_table_lookup(packer->known_shapes, &shape);
    if (known) {
        for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
            packer->columns[i].size = starts[i];
        return known->number;
    }
    g_hash_table_add(packer->known_shapes, g_memdup2(&shape, sizeof shape));
    buffer_put_signed(&packer->columns[COLUMN_ADDRESSES], address - packer->address);
    packer->address = address;
    packer->span.shape_count++;
    return shape.number;
}

bool block_packer_add(struct block_packer *packer, const struct block *block)
{
    struct block_placement placement = {intern_shape(packer, block), block->bias};
    struct buffer *out = &packer->columns[COLUMN_PLACEMENTS];
    buffer_put_signed(out, (uint64_t)placement.shape - packer->placement.shape);
    buffer_put_signed(out, placement.bias - packer->placement.bias);
    packer->placement = placement;

    bool full = ++packer->span.block_count == FRAME_MAX_BLOCKS;
    for (unsigned i = 0; i < COLUMNS; i++)
        full |= packer->columns[i].size >= COLUMN_FULL_BYTES;
    return full;
}

bool block_packer_finish(struct block_packer *packer, struct buffer *head, struct buffer *body)
{
    struct block_span span = packer->span;
    if (span.block_count == 0)
        return false;
    buffer_put_number(head, span.first_block);
    buffer_put_number(head, span.block_count);
    buffer_put_number(head, span.first_shape);
    buffer_put_number(head, span.shape_count);
    for (unsigned i = 0; i < COLUMNS; i++) {
        section_put(body, i + 1, &packer->columns[i], BLOCKS_LEVEL);
        packer->columns[i].size = 0;
    }
    packer->span = (struct block_span){.first_block = span.first_block + span.block_count,
                                       .first_shape = span.first_shape + span.shape_count};
    packer->address = 0;
    packer->placement = (struct block_placement){0};
    return true;
}

/* The parts of one allocation that holds a frame's shapes. Each pointer moves on as its part is filled. */
struct shape_memory {
    struct op *ops;
    struct instruction *instructions;
    struct block_exit *exits;
    uint8_t *code;
};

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

/* Goes through the counts once to size the memory. They cannot claim more than the other columns hold. */
static struct block *allocate_shapes(const struct cursor *columns, uint32_t shape_count, size_t module_count,
                                     struct shape_memory *memory)
{
    struct cursor counts = columns[COLUMN_COUNTS];
    size_t ops = 0, instructions = 0, exits = 0, code_bytes = cursor_left(&columns[COLUMN_CODE]);
    for (uint32_t i = 0; i < shape_count; i++) {
        struct block shape;
        read_counts(&counts, module_count, &shape, (struct block_exit[BLOCK_MAX_EXITS]){0});
        ops += shape.op_count;
        instructions += shape.instruction_count;
        exits += shape.exit_count;
    }
    if (counts.failed || ops > cursor_left(&columns[COLUMN_OPS]) || instructions > code_bytes)
        return NULL;
    struct block *shapes = g_malloc0(shape_count * sizeof *shapes + ops * sizeof *memory->ops +
                                     instructions * sizeof *memory->instructions +
                                     exits * sizeof *memory->exits + code_bytes + 1);
    memory->ops = (struct op *)(shapes + shape_count);
    memory->instructions = (struct instruction *)(memory->ops + ops);
    memory->exits = (struct block_exit *)(memory->instructions + instructions);
    memory->code = (uint8_t *)(memory->exits + exits);
    return shapes;
}

static bool read_shape(struct cursor *columns, size_t module_count, struct shape_memory *memory,
                       struct block *shape)
{
    read_counts(&columns[COLUMN_COUNTS], module_count, shape, memory->exits);
    shape->exits = memory->exits;
    memory->exits += shape->exit_count;

    shape->instructions = memory->instructions;
    uint64_t offset = 0;
    for (unsigned i = 0; i < shape->instruction_count; i++) {
        uint8_t byte = cursor_byte(&columns[COLUMN_INSTRUCTIONS]), length = byte & 15;
        if (byte & INSTRUCTION_JUMPED)
            offset += cursor_signed(&columns[COLUMN_JUMPS]);
        if ((int64_t)offset != (int32_t)offset)
            return false;
        *memory->instructions++ =
            (struct instruction){(int32_t)offset, shape->code_bytes, length, byte >> 4 & 7};
        offset += length;
        shape->code_bytes += length;
    }
    struct cursor code = cursor_take(&columns[COLUMN_CODE], shape->code_bytes);
    shape->code = memcpy(memory->code, code.at, cursor_left(&code));
    memory->code += cursor_left(&code);

    shape->ops = memory->ops;
    for (unsigned i = 0, instruction = 0; i < shape->op_count; instruction = shape->ops[i++].instruction)
        *memory->ops++ = read_op(columns, instruction);
    return !block_problem(shape);
}

struct block *shapes_decode(struct cursor body, const struct block_span *span, size_t module_count)
{
    struct buffer storage[SHAPE_COLUMNS] = {0};
    struct cursor columns[SHAPE_COLUMNS];
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++)
        columns[i] = section_get(body, i + 1, COLUMN_MAX_BYTES, &storage[i]);

    struct shape_memory memory;
    struct block *shapes = allocate_shapes(columns, span->shape_count, module_count, &memory);
    bool sound = shapes != NULL;
    uint64_t address = 0;
    for (uint32_t i = 0; sound && i < span->shape_count; i++) {
        shapes[i].pc = address += cursor_signed(&columns[COLUMN_ADDRESSES]);
        sound = read_shape(columns, module_count, &memory, &shapes[i]);
    }
    for (unsigned i = 0; i < SHAPE_COLUMNS; i++) {
        sound &= cursor_finished(&columns[i]);
        buffer_free(&storage[i]);
    }
    if (!sound)
        g_clear_pointer(&shapes, g_free);
    return shapes;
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
        placements[i] = (struct block_placement){(uint32_t)shape, bias};
    }
    bool sound = cursor_finished(&in);
    buffer_free(&storage);
    return sound;
}

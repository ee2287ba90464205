#include "analysis/paths/basic_blocks.h"

#include <string.h>

static guint hash_block(gconstpointer key)
{
    const struct basic_block *block = key;
    guint hash = (guint)block->at.address;
    if (block->at.module == NO_MODULE) { /* Generated code can have many versions at one address. */
        for (uint32_t i = 0; i < block->size_bytes; i++)
            hash = hash * 33 + block->code[i];
    }
    return hash;
}

static guint hash_block_by_pc(gconstpointer key)
{
    const struct basic_block *block = key;
    return hash_block(block) + (guint)(block->pc >> 12);
}

static gboolean same_block(gconstpointer first, gconstpointer second)
{
    const struct basic_block *a = first, *b = second;
    return a->at.module == b->at.module && a->at.address == b->at.address && a->transfer == b->transfer &&
           a->instruction_count == b->instruction_count && a->size_bytes == b->size_bytes &&
           memcmp(a->code, b->code, a->size_bytes) == 0;
}

static gboolean same_block_by_pc(gconstpointer first, gconstpointer second)
{
    const struct basic_block *a = first, *b = second;
    return a->pc == b->pc && same_block(a, b);
}

void basic_blocks_init(struct basic_blocks *blocks, bool by_pc)
{
    *blocks = (struct basic_blocks){
        .all = g_ptr_array_new_with_free_func(g_free),
        .by_pc = by_pc,
        .index = by_pc ? g_hash_table_new(hash_block_by_pc, same_block_by_pc)
                       : g_hash_table_new(hash_block, same_block),
        .split_ids = g_array_set_size(g_array_new(false, true, sizeof(uint32_t)), SPLIT_READ_SLACK),
        .joined_ids = g_array_new(false, false, sizeof(uint32_t)),
    };
    map64_grow(&blocks->splits);
    path_set_init(&blocks->joins);
}

void basic_blocks_clear(struct basic_blocks *blocks)
{
    g_hash_table_unref(blocks->index);
    g_ptr_array_unref(blocks->all);
    map64_clear(&blocks->splits);
    g_array_unref(blocks->split_ids);
    path_set_clear(&blocks->joins);
    g_array_unref(blocks->joined_ids);
}

uint64_t basic_blocks_instructions(const struct basic_blocks *blocks, const uint32_t *ids, size_t count)
{
    uint64_t instructions = 0;
    for (size_t i = 0; i < count; i++)
        instructions += basic_block(blocks, ids[i])->instruction_count;
    return instructions;
}

static uint32_t intern(struct basic_blocks *blocks, const struct basic_block *model)
{
    struct basic_block *block = g_hash_table_lookup(blocks->index, model);
    if (block)
        return block->id;
    block = g_malloc(sizeof *block + model->instruction_count + model->size_bytes);
    uint8_t *bytes = (uint8_t *)(block + 1);
    *block = *model;
    block->id = blocks->all->len;
    block->lengths = memcpy(bytes, model->lengths, model->instruction_count);
    block->code = memcpy(bytes + model->instruction_count, model->code, model->size_bytes);
    g_ptr_array_add(blocks->all, block);
    g_hash_table_add(blocks->index, block);
    return block->id;
}

/* Takes the block that starts at *next, and moves that behind it. */
static uint32_t take_block(struct basic_blocks *blocks, const struct block *superblock,
                           const struct instruction **next, const struct instruction *end)
{
    const struct instruction *first = *next, *at = first;
    uint8_t lengths[BLOCK_MAX_INSTRUCTIONS];
    uint64_t pc = superblock->pc + (uint64_t)first->pc_offset;
    struct basic_block model = {.at = block_code_address(superblock, pc),
                                .pc = pc,
                                .lengths = lengths,
                                .code = superblock->code + first->code_offset};
    do {
        lengths[model.instruction_count++] = at->length;
        model.size_bytes += at->length;
        model.transfer = at->transfer;
        at++;
    } while (at < end && model.transfer == TRANSFER_NONE &&
             at->pc_offset == first->pc_offset + (int64_t)model.size_bytes);
    *next = at;
    return intern(blocks, &model);
}

struct run_split basic_blocks_split_anew(struct basic_blocks *blocks, const struct run *run)
{
    const struct instruction *next = run->block->instructions + run->first, *end = next + run->count;
    struct run_split split = {.offset = blocks->split_ids->len - SPLIT_READ_SLACK,
                              .open = end[-1].transfer == TRANSFER_NONE};
    uint32_t ids[BLOCK_MAX_INSTRUCTIONS];
    while (next < end)
        ids[split.count++] = take_block(blocks, run->block, &next, end);
    g_array_insert_vals(blocks->split_ids, split.offset, ids, split.count);
    return split;
}

static uint32_t join_anew(struct basic_blocks *blocks, const uint32_t *ids, size_t count)
{
    g_autoptr(GByteArray) lengths = g_byte_array_new();
    g_autoptr(GByteArray) code = g_byte_array_new();
    struct basic_block model = *basic_block(blocks, ids[0]);
    for (size_t i = 0; i < count; i++) {
        const struct basic_block *part = basic_block(blocks, ids[i]);
        g_byte_array_append(lengths, part->lengths, part->instruction_count);
        g_byte_array_append(code, part->code, part->size_bytes);
        model.transfer = part->transfer;
    }
    model.instruction_count = lengths->len;
    model.size_bytes = code->len;
    model.lengths = lengths->data;
    model.code = code->data;
    return intern(blocks, &model);
}

uint32_t basic_blocks_join(struct basic_blocks *blocks, const uint32_t *ids, size_t count)
{
    const struct path *parts = path_set_intern(&blocks->joins, ids, count);
    if (parts->id == blocks->joined_ids->len) {
        uint32_t id = join_anew(blocks, ids, count);
        g_array_append_val(blocks->joined_ids, id);
    }
    return g_array_index(blocks->joined_ids, uint32_t, parts->id);
}

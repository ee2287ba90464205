/* block_maker.c: makes a short block of the program's code, or takes it from the stock. */
#include "record/code/code_cache_private.h"

#include <string.h>

size_t source_read_instruction(void *context, uint64_t guest_pc, uint8_t *bytes)
{
    const struct source *source = context;
    size_t size =
        source->read_end ? MIN(INSTRUCTION_MAX_BYTES, source->read_end - guest_pc) : INSTRUCTION_MAX_BYTES;
    return space_read_code(source->space, source->setting.region, guest_pc, bytes, size);
}

/* Compares a run of adjacent instructions at a time. */
bool source_is_still_there(const struct source *source, const struct block *block, uint64_t guest_pc)
{
    uint8_t bytes[256];
    for (unsigned i = 0; i < block->instruction_count;) {
        const struct instruction *first = &block->instructions[i];
        size_t size = 0;
        for (; i < block->instruction_count && size + INSTRUCTION_MAX_BYTES <= sizeof bytes &&
               block->instructions[i].pc_offset == first->pc_offset + (int32_t)size;
             i++)
            size += block->instructions[i].length;
        if (space_read_code(source->space, source->setting.region, guest_pc + (uint64_t)first->pc_offset,
                            bytes, size) != size ||
            memcmp(bytes, block->code + first->code_offset, size) != 0)
            return false;
    }
    return true;
}

static unsigned stock_variant(const struct setting *setting, unsigned features)
{
    return (features * MODES + setting->mode) * 2 + setting->cache->selected;
}

struct cached_block *source_install_stocked(const struct source *source, uint64_t guest_pc, unsigned features)
{
    struct region *region = source->setting.region;
    const struct translation *translation = region->module.stock
                                                ? stock_find(region->module.stock, guest_pc - region->start,
                                                             stock_variant(&source->setting, features))
                                                : NULL;
    if (!translation || !source_is_still_there(source, &translation->block, guest_pc))
        return NULL;
    return blocks_install(&source->setting, translation, guest_pc, true);
}

/* A block of changeable code keeps to one page, so that neither translating nor comparing it touches a page
 * before the program would. An instruction that reaches into the next page is a block by itself. */
static enum translate_status translate_in_page(struct source *source, struct translate_request *request,
                                               const struct translation **out)
{
    source->read_end = page_end(request->guest_pc);
    request->region_end = MIN(request->region_end, source->read_end);
    enum translate_status status = translate(source->setting.cache->translator, request, out);
    source->read_end = 0;
    return status == TRANSLATE_TRUNCATED ? translate(source->setting.cache->translator, request, out)
                                         : status;
}

enum translate_status source_translate(struct source *source, uint64_t guest_pc, unsigned features,
                                       struct cached_block **out)
{
    struct region *region = source->setting.region;
    struct translate_request request = blocks_request(&source->setting, guest_pc, features);
    request.read = source_read_instruction;
    request.context = source;
    const struct translation *translation = NULL;
    enum translate_status status = region->changeable
                                       ? translate_in_page(source, &request, &translation)
                                       : translate(source->setting.cache->translator, &request, &translation);
    if (status != TRANSLATE_OK)
        return status;
    const struct translation *stocked =
        region->module.stock ? stock_add(region->module.stock, guest_pc - region->start,
                                         stock_variant(&source->setting, features), translation)
                             : NULL;
    *out = blocks_install(&source->setting, stocked ? stocked : translation, guest_pc, stocked);
    g_assert(*out);
    return TRANSLATE_OK;
}

/* code_cache.c: finds or makes the block that a thread asks for. */
#include "record/code_cache_parts.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

enum { KEPT_VERSIONS = 4, STOCKED_AHEAD = 32 };

/* The latest translations of changeable code at one pc. A JIT often goes back to an earlier one. */
struct versions {
    unsigned count;
    const struct cached_block *kept[KEPT_VERSIONS];
};

struct source {
    struct space *space;
    struct setting setting;
};

static void arena_free(void *arena)
{
    munmap(((struct arena *)arena)->memory, ARENA_BYTES);
    g_free(arena);
}

static struct style style_of(const struct orders *orders, const struct triggers *triggers, unsigned mode)
{
    bool awaits_for_user = orders->selected && (triggers->inside || triggers->captures);
    bool may_await_resolver = orders->selected && (triggers->start_at || triggers->stop_at ||
                                                   (triggers->probes && triggers->probes->len));
    return (struct style){.unit = orders->schedule.unit,
                          .silent = (mode & MODE_GAP) || !orders->logs,
                          .steps = mode & MODE_STEP,
                          .keeps_frames = orders->keeps_frames,
                          .checks_returns = orders->tracks_memory || awaits_for_user || may_await_resolver,
                          .stops_at_switch = orders->keeps_frames || awaits_for_user};
}

struct code_cache *code_cache_new(struct recorder *recorder, const struct shared_file *file,
                                  uint64_t runtime_address, const struct orders *orders)
{
    struct code_cache *cache = g_new0(struct code_cache, 1);
    cache->recorder = recorder;
    cache->file = file;
    cache->runtime_address = runtime_address;
    cache->selected = orders->selected;
    for (unsigned mode = 0; mode < MODES; mode++)
        cache->styles[mode] = style_of(orders, &recorder->options->triggers, mode);
    cache->translator = translator_new(recorder->options->detail, recorder->options->address_mode);
    cache->versions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cache->arenas = g_ptr_array_new_with_free_func(arena_free);
    cache->regions = g_ptr_array_new_with_free_func(g_free);
    cache->hot_exits = g_async_queue_new();
    cache->next_log_id = LOG_FIRST_BLOCK;
    return cache;
}

void code_cache_free(struct code_cache *cache)
{
    enum { MANY_BLOCKS = 1 << 15 };
    bool was_large = cache->next_log_id > MANY_BLOCKS;
    writer_flush_blocks(cache->recorder->writer);
    for (size_t i = 0; i < G_N_ELEMENTS(cache->blocks) && cache->blocks[i]; i++)
        g_aligned_free(cache->blocks[i]);
    translator_free(cache->translator);
    g_hash_table_destroy(cache->versions);
    g_ptr_array_free(cache->arenas, true);
    g_ptr_array_free(cache->regions, true);
    pool_clear(&cache->pool);
    g_async_queue_unref(cache->hot_exits);
    g_free(cache);
    if (was_large) /* Or each of malloc's arenas would keep the most that it ever held. */
        malloc_trim(0);
}

const struct block *code_cache_block(void *cache_pointer, uint32_t log_id)
{
    const struct code_cache *cache = cache_pointer;
    if (log_id < LOG_FIRST_BLOCK || log_id >= cache->next_log_id)
        return NULL;
    const struct cached_block *cached = blocks_at(cache, log_id);
    /* Blocks were numbered as they first ran, and they run in much the same order again. */
    for (size_t ahead = 1; ahead <= 2; ahead++) {
        __builtin_prefetch((const void *)((uintptr_t)cached + ahead * sizeof *cached));
        __builtin_prefetch((const void *)((uintptr_t)cached->near_tallies + ahead * sizeof *cached));
    }
    return cache->styles[cached->mode].silent ? NULL : &cached->block;
}

void code_cache_retire(struct code_cache *cache, uint32_t arena_index)
{
    if (arena_index < cache->arenas->len)
        ((struct arena *)cache->arenas->pdata[arena_index])->retired = true;
}

static size_t read_instruction(void *context, uint64_t guest_pc, uint8_t *bytes)
{
    const struct source *source = context;
    return space_read_code(source->space, source->setting.region, guest_pc, bytes, INSTRUCTION_MAX_BYTES);
}

/* Compares a run of adjacent instructions at a time. */
static bool is_still_there(const struct source *source, const struct block *block, uint64_t guest_pc)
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

static struct cached_block *install_from_stock(const struct source *source, uint64_t guest_pc,
                                               unsigned features)
{
    struct region *region = source->setting.region;
    const struct translation *translation = region->module.stock
                                                ? stock_find(region->module.stock, guest_pc - region->start,
                                                             stock_variant(&source->setting, features))
                                                : NULL;
    if (!translation || !is_still_there(source, &translation->block, guest_pc))
        return NULL;
    return blocks_install(&source->setting, translation, guest_pc, true);
}

static enum translate_status install(struct code_cache *cache, struct source *source, uint64_t guest_pc,
                                     unsigned features, struct cached_block **out)
{
    *out = install_from_stock(source, guest_pc, features);
    if (*out)
        return TRANSLATE_OK;
    struct region *region = source->setting.region;
    struct translate_request request = blocks_request(&source->setting, guest_pc, features);
    request.read = read_instruction;
    request.context = source;
    const struct translation *translation = NULL;
    enum translate_status status = translate(cache->translator, &request, &translation);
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

static void set_code(struct reply *reply, const struct cached_block *block, bool is_entry)
{
    reply->kind = REPLY_CODE;
    reply->index = block->arena->index;
    reply->arena_address = block->arena->address;
    reply->code = block->arena->address + (is_entry ? block->entry_offset : block->body_offset);
    reply->is_entry = is_entry;
}

static void adopt(struct code_cache *cache, struct region *region, struct cached_block *block)
{
    struct target *target = region_target(region, block->block.pc, block->mode);
    target->block = block->log_id;
    blocks_aim_waiting(region, target, block);
    blocks_link(cache, block);
}

/* What followed a block in an earlier program is likely to follow it again, and a stocked block costs less
 * than being asked for it. */
static void install_stocked_successors(struct code_cache *cache, const struct source *source, uint32_t log_id)
{
    struct region *region = source->setting.region;
    uint32_t end = MIN(log_id + STOCKED_AHEAD, LOG_BLOCK_LIMIT);
    for (; log_id < cache->next_log_id; log_id++) {
        const struct cached_block *block = blocks_at(cache, log_id);
        for (unsigned i = 0; i < block->block.exit_count; i++) {
            if (cache->next_log_id >= end || region->arena->retired)
                return;
            uint64_t guest_pc = block->block.pc + (uint64_t)block->exits[i].target_offset;
            const struct target *target =
                block->exits[i].site_offset ? region_target(region, guest_pc, source->setting.mode) : NULL;
            struct cached_block *successor =
                target && target->waiting && !target->block
                    ? install_from_stock(source, guest_pc, target->wanted_features)
                    : NULL;
            if (successor)
                adopt(cache, region, successor);
        }
    }
}

static enum translate_status find_fixed(struct code_cache *cache, struct source *source, uint64_t guest_pc,
                                        bool direct, struct reply *reply)
{
    struct region *region = source->setting.region;
    struct target *target = region_target(region, guest_pc, source->setting.mode);
    unsigned features = target->wanted_features | (direct ? 0 : FEATURE_CHECK | FEATURE_ENTRY);
    struct cached_block *block = blocks_best(cache, target, features, 0);
    if (block) {
        blocks_aim_waiting(region, target, block);
    } else {
        features |= target->block ? blocks_at(cache, target->block)->features : 0;
        enum translate_status status = install(cache, source, guest_pc, features, &block);
        if (status != TRANSLATE_OK)
            return status;
        adopt(cache, region, block);
        if (region->module.stock)
            install_stocked_successors(cache, source, block->log_id);
    }
    set_code(reply, block, !direct);
    return TRANSLATE_OK;
}

static enum translate_status find_changeable(struct code_cache *cache, struct source *source,
                                             uint64_t guest_pc, struct reply *reply)
{
    void *key = GSIZE_TO_POINTER(target_key(guest_pc, source->setting.mode));
    struct versions *versions = g_hash_table_lookup(cache->versions, key);
    if (!versions) {
        versions = g_new0(struct versions, 1);
        g_hash_table_insert(cache->versions, key, versions);
    }
    for (unsigned i = 0; i < MIN(versions->count, KEPT_VERSIONS); i++) {
        const struct cached_block *kept = versions->kept[i];
        if (!kept->arena->retired && kept->block.module == source->setting.region->module.id &&
            is_still_there(source, &kept->block, guest_pc)) {
            set_code(reply, kept, true);
            return TRANSLATE_OK;
        }
    }
    struct cached_block *block = NULL;
    enum translate_status status = install(cache, source, guest_pc, FEATURE_CHECK | FEATURE_ENTRY, &block);
    if (status != TRANSLATE_OK)
        return status;
    versions->kept[versions->count++ % KEPT_VERSIONS] = block;
    set_code(reply, block, true);
    return TRANSLATE_OK;
}

struct reply code_cache_find(struct code_cache *cache, struct space *space, uint64_t guest_pc, unsigned mode,
                             bool direct)
{
    struct reply reply;
    struct region *region = space_region(space, guest_pc, &reply);
    struct source source = {space, {cache, region, mode}};
    if (!region)
        return reply;
    reply = (struct reply){.kind = REPLY_REFUSED,
                           .region_start = region->start,
                           .region_end = region->fetch_end,
                           .has_links = !region->changeable};
    if (!region->arena || (region->arena->retired && region->changeable))
        region->arena = choose_arena(cache, space, region);
    if (!region->arena || cache->next_log_id == LOG_BLOCK_LIMIT)
        return reply;
    if (region->arena->retired) { /* Links stay within an arena, so the region starts afresh in another. */
        reply.kind = REPLY_FORGET;
        return reply;
    }
    enum translate_status status = region->changeable ? find_changeable(cache, &source, guest_pc, &reply)
                                                      : find_fixed(cache, &source, guest_pc, direct, &reply);
    if (status == TRANSLATE_TRUNCATED) {
        uint8_t bytes[INSTRUCTION_MAX_BYTES];
        struct reply fault = space_fetch_fault(space, guest_pc + read_instruction(&source, guest_pc, bytes));
        reply.kind = fault.kind;
        reply.address = fault.address;
    } else if (status != TRANSLATE_OK) {
        reply.kind = status == TRANSLATE_UNKNOWN ? REPLY_UNKNOWN : REPLY_UNSUPPORTED;
    }
    return reply;
}

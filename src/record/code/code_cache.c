/* code_cache.c: finds or makes the block that a thread asks for. */
#include "record/code/code_cache_private.h"

#include "record/code/retired_caches.h"

#include <malloc.h>
#include <sys/mman.h>

enum { KEPT_VERSIONS = 4 };

/* The latest translations of changeable code at one pc. A JIT often goes back to an earlier one. */
struct versions {
    unsigned count;
    const struct cached_block *kept[KEPT_VERSIONS];
};

static void arena_free(void *arena)
{
    munmap(((struct arena *)arena)->memory, ARENA_BYTES);
    g_free(arena);
}

static struct style style_of(const struct runtime_config *config, const struct triggers *triggers,
                             unsigned mode)
{
    bool awaits_for_user = config->selected && (triggers->inside || triggers->captures);
    bool may_await_resolver =
        config->selected && (triggers->start_at || triggers->stop_at || triggers_have_probes(triggers));
    return (struct style){.unit = config->schedule.unit,
                          .silent = (mode & MODE_GAP) || !config->logs,
                          .steps = mode & MODE_STEP,
                          .keeps_frames = config->keeps_frames,
                          .checks_returns = config->tracks_memory || awaits_for_user || may_await_resolver,
                          .stops_at_switch = config->keeps_frames || awaits_for_user};
}

static struct code_cache *code_cache_new(struct recorder *recorder, const char *key)
{
    struct code_cache *cache = g_new0(struct code_cache, 1);
    cache->recorder = recorder;
    cache->key = g_strdup(key);
    cache->translator = translator_new(recorder->options->detail, recorder->options->address_mode);
    cache->versions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cache->arenas = g_ptr_array_new_with_free_func(arena_free);
    cache->regions = g_ptr_array_new_with_free_func(g_free);
    cache->latest = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)region_release);
    cache->dormant = g_hash_table_new_similar(cache->latest);
    g_mutex_init(&cache->id_lock);
    cache->hot_exits = g_async_queue_new();
    cache->next_log_id = LOG_FIRST_BLOCK;
    return cache;
}

struct code_cache *code_cache_open(struct recorder *recorder, const char *key, const struct shared_file *file,
                                   uint64_t runtime_address, const struct runtime_config *config)
{
    struct code_cache *cache = key ? retired_caches_take(recorder->retired, key) : NULL;
    if (cache && !legacy_inherit(cache, file))
        code_cache_free(g_steal_pointer(&cache));
    if (!cache)
        cache = code_cache_new(recorder, key);
    cache->file = file;
    cache->runtime_address = runtime_address;
    cache->selected = config->selected;
    for (unsigned mode = 0; mode < MODES; mode++)
        cache->styles[mode] = style_of(config, &recorder->options->triggers, mode);
    return cache;
}

void code_cache_close(struct code_cache *cache)
{
    writer_flush_blocks(cache->recorder->writer);
    size_t size_bytes = cache->key ? legacy_prepare(cache) : 0;
    if (size_bytes)
        retired_caches_put(cache->recorder->retired, cache->key, cache, size_bytes);
    else
        code_cache_free(cache);
}

void code_cache_free(struct code_cache *cache)
{
    enum { MANY_BLOCKS = 1 << 15 };
    bool was_large = cache->next_log_id > MANY_BLOCKS;
    for (size_t i = 0; i < G_N_ELEMENTS(cache->blocks) && cache->blocks[i]; i++)
        g_aligned_free(cache->blocks[i]);
    translator_free(cache->translator);
    g_hash_table_destroy(cache->versions);
    g_ptr_array_free(cache->arenas, true);
    g_hash_table_destroy(cache->latest);
    g_hash_table_destroy(cache->dormant);
    g_ptr_array_free(cache->regions, true);
    g_mutex_clear(&cache->id_lock);
    g_free(cache->key);
    pool_clear(&cache->pool);
    g_async_queue_unref(cache->hot_exits);
    g_free(cache);
    if (was_large) /* Or each of malloc's arenas would keep the most that it ever held. */
        malloc_trim(0);
}

/* Only blocks that have run and logged get into the trace. */
static bool give_id(struct code_cache *cache, struct cached_block *cached)
{
    if (cache->styles[cached->mode].silent)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->id_lock);
    if (!cached->has_id)
        cached->block.id = writer_add_block(cache->recorder->writer, &cached->block);
    atomic_store_explicit(&cached->has_id, true, memory_order_release);
    return true;
}

const struct block *code_cache_block(void *cache_pointer, uint32_t log_id)
{
    struct code_cache *cache = cache_pointer;
    if (log_id < LOG_FIRST_BLOCK || log_id >= cache->next_log_id)
        return NULL;
    struct cached_block *cached = blocks_at(cache, log_id);
    /* Blocks are numbered much in the order in which they run. */
    for (size_t ahead = 1; ahead <= 2; ahead++) {
        __builtin_prefetch((const void *)((uintptr_t)cached + ahead * sizeof *cached));
        __builtin_prefetch((const void *)((uintptr_t)cached->near_tallies + ahead * sizeof *cached));
    }
    return cached->has_id || give_id(cache, cached) ? &cached->block : NULL;
}

void code_cache_retire(struct code_cache *cache, uint32_t arena_index)
{
    if (arena_index < cache->arenas->len)
        ((struct arena *)cache->arenas->pdata[arena_index])->retired = true;
}

static void set_code(struct guest_reply *reply, const struct cached_block *block, bool is_entry)
{
    reply->kind = REPLY_CODE;
    reply->index = block->arena->index;
    reply->arena_address = block->arena->address;
    reply->code = block->arena->address + (is_entry ? block->entry_offset : block->body_offset);
    reply->is_entry = is_entry;
}

static enum translate_status find_fixed(struct code_cache *cache, struct source *source, uint64_t guest_pc,
                                        bool direct, struct guest_reply *reply)
{
    struct region *region = source->setting.region;
    struct target *target = region_target(region, guest_pc, source->setting.mode);
    unsigned features = target->wanted_features | (direct ? 0 : FEATURE_CHECK | FEATURE_ENTRY);
    struct cached_block *block = blocks_best(cache, target, features, 0);
    if (block) {
        blocks_aim_waiting(region, target, block);
    } else {
        features |= target->block ? blocks_at(cache, target->block)->features : 0;
        block = source_install_stocked(source, guest_pc, features);
        enum translate_status status =
            block ? TRANSLATE_OK : source_translate(source, guest_pc, features, &block);
        if (status != TRANSLATE_OK)
            return status;
        blocks_adopt(cache, region, block);
        guess_successors(source, block);
    }
    set_code(reply, block, !direct);
    return TRANSLATE_OK;
}

static enum translate_status find_changeable(struct code_cache *cache, struct source *source,
                                             uint64_t guest_pc, struct guest_reply *reply)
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
            source_is_still_there(source, &kept->block, guest_pc)) {
            set_code(reply, kept, true);
            return TRANSLATE_OK;
        }
    }
    struct cached_block *block = NULL;
    enum translate_status status = source_translate(source, guest_pc, FEATURE_CHECK | FEATURE_ENTRY, &block);
    if (status != TRANSLATE_OK)
        return status;
    versions->kept[versions->count++ % KEPT_VERSIONS] = block;
    set_code(reply, block, true);
    return TRANSLATE_OK;
}

struct guest_reply code_cache_find(struct code_cache *cache, struct space *space, uint64_t guest_pc,
                                   unsigned mode, bool direct)
{
    struct guest_reply reply;
    struct region *region = space_region(space, guest_pc, &reply);
    if (!region)
        return reply;
    if (!region->arena)
        region = legacy_wake(cache, space, region, guest_pc);
    struct source source = {.space = space, .setting = {cache, region, mode}};
    reply = (struct guest_reply){.kind = REPLY_REFUSED,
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
        struct guest_reply fault = space_explain_unreadable(
            space, region, guest_pc + source_read_instruction(&source, guest_pc, bytes));
        reply.kind = fault.kind;
        reply.address = fault.address;
    } else if (status != TRANSLATE_OK) {
        reply.kind = status == TRANSLATE_UNKNOWN ? REPLY_UNKNOWN : REPLY_UNSUPPORTED;
    }
    return reply;
}

#include "record/code_cache.h"

#include "record/arena.h"
#include "trace/log.h"
#include "translate/translator.h"

#include <string.h>
#include <sys/mman.h>

enum { BLOCKS_A_PAGE = 4096, KEPT_VERSIONS = 4, ARENA_ALIGNMENT = 2 << 20, NEAR_PLACES = 6 };

#define GIB (UINT64_C(1) << 30)
#define NEAR_DISTANCE                                                                                        \
    (GIB + 3 * GIB / 4)               /* Leaves a rip-relative operand room to reach the module's data.      \
                                       */
#define FAR_ARENA_DISTANCE (16 * GIB) /* Above the runtime. */

/* The latest translations of changeable code at one pc. A JIT often goes back to an earlier one. */
struct versions {
    unsigned count;
    struct version {
        const struct block *block;
        struct arena *arena;
        uint32_t entry_offset;
    } kept[KEPT_VERSIONS];
};

struct code_cache {
    struct recorder *recorder;
    const struct shared_file *file;
    uint64_t runtime_address;
    struct translator *translator;
    GHashTable *versions; /* By pc. */
    GPtrArray *arenas, *clones;
    _Atomic uint32_t next_log_id;
    struct block *blocks[LOG_BLOCK_LIMIT / BLOCKS_A_PAGE]; /* By log id. */
};

struct source {
    struct space *space;
    struct region *region;
};

/* A block as it has been installed. */
struct installed {
    const struct translation *translation;
    const struct block *block;
    uint32_t hot_offset;
};

static void arena_free(void *arena)
{
    munmap(((struct arena *)arena)->memory, ARENA_BYTES);
    g_free(arena);
}

struct code_cache *code_cache_new(struct recorder *recorder, const struct shared_file *file,
                                  uint64_t runtime_address)
{
    struct code_cache *cache = g_new0(struct code_cache, 1);
    cache->recorder = recorder;
    cache->file = file;
    cache->runtime_address = runtime_address;
    cache->translator = translator_new(recorder->options->detail, recorder->options->address_mode);
    cache->versions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    cache->arenas = g_ptr_array_new_with_free_func(arena_free);
    cache->clones = g_ptr_array_new_with_free_func(g_free);
    cache->next_log_id = LOG_FIRST_BLOCK;
    return cache;
}

void code_cache_free(struct code_cache *cache)
{
    for (size_t i = 0; i < G_N_ELEMENTS(cache->blocks) && cache->blocks[i]; i++)
        g_free(cache->blocks[i]);
    translator_free(cache->translator);
    g_hash_table_destroy(cache->versions);
    g_ptr_array_free(cache->arenas, true);
    g_ptr_array_free(cache->clones, true);
    g_free(cache);
}

const struct block *code_cache_block(void *cache_pointer, uint32_t log_id)
{
    const struct code_cache *cache = cache_pointer;
    if (log_id < LOG_FIRST_BLOCK || log_id >= cache->next_log_id)
        return NULL;
    return &cache->blocks[log_id / BLOCKS_A_PAGE][log_id % BLOCKS_A_PAGE];
}

void code_cache_retire(struct code_cache *cache, uint32_t arena_index)
{
    if (arena_index < cache->arenas->len)
        ((struct arena *)cache->arenas->pdata[arena_index])->retired = true;
}

/* Low addresses are within reach of an absolute operand from anywhere. */
static bool needs_near_arena(const struct region *region)
{
    return !region->changeable && region->start > 2 * GIB && (int64_t)region->start > 0;
}

static bool is_vacant(const struct code_cache *cache, struct space *space, uint64_t address)
{
    for (unsigned i = 0; i < cache->arenas->len; i++) {
        uint64_t taken = ((const struct arena *)cache->arenas->pdata[i])->address;
        if (address < taken + ARENA_BYTES && address + ARENA_BYTES > taken)
            return false;
    }
    return space_is_free(space, address, address + ARENA_BYTES);
}

static bool is_near(uint64_t arena_address, const struct region *region)
{
    return MAX(arena_address + ARENA_BYTES, region->end) - MIN(arena_address, region->start) < NEAR_DISTANCE;
}

/* A gigabyte below the code, the arena is in the way of neither the heap nor the next mappings. */
static struct arena *add_arena(struct code_cache *cache, struct space *space, uint64_t address)
{
    uint32_t index = cache->arenas->len;
    uint8_t *memory = index < MAX_ARENAS && is_vacant(cache, space, address)
                          ? shared_file_map(cache->file, arena_file_offset(index), ARENA_BYTES)
                          : NULL;
    if (!memory)
        return NULL;
    struct arena *arena = g_new(struct arena, 1);
    arena_init(arena, index, memory, address);
    g_ptr_array_add(cache->arenas, arena);
    return arena;
}

static struct arena *find_arena(const struct code_cache *cache, const struct region *near)
{
    for (unsigned i = 0; i < cache->arenas->len; i++) {
        struct arena *arena = cache->arenas->pdata[i];
        if (!arena->retired && (!near || is_near(arena->address, near)))
            return arena;
    }
    return NULL;
}

static struct arena *choose_arena(struct code_cache *cache, const struct source *source)
{
    const struct region *region = source->region;
    struct arena *arena = find_arena(cache, region);
    for (uint64_t i = 0; !arena && needs_near_arena(region) && i < NEAR_PLACES; i++)
        arena = add_arena(cache, source->space,
                          (region->start - GIB - i * ARENA_BYTES) & -(uint64_t)ARENA_ALIGNMENT);
    if (!arena)
        arena = find_arena(cache, NULL);
    for (uint64_t i = 0; !arena && i < MAX_ARENAS && cache->arenas->len < MAX_ARENAS; i++)
        arena =
            add_arena(cache, source->space, cache->runtime_address + FAR_ARENA_DISTANCE + i * ARENA_BYTES);
    return arena;
}

static size_t read_instruction(void *context, uint64_t guest_pc, uint8_t *bytes)
{
    const struct source *source = context;
    return space_read_code(source->space, source->region, guest_pc, bytes, INSTRUCTION_MAX_BYTES);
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
        if (space_read_code(source->space, source->region, guest_pc + (uint64_t)first->pc_offset, bytes,
                            size) != size ||
            memcmp(bytes, block->code + first->code_offset, size) != 0)
            return false;
    }
    return true;
}

/* `shape` supplies the arrays, and must last as long as the cache. */
static const struct block *add_block(struct code_cache *cache, const struct region *region,
                                     const struct block *shape, uint64_t guest_pc)
{
    uint32_t log_id = cache->next_log_id;
    struct block **page = &cache->blocks[log_id / BLOCKS_A_PAGE];
    if (!*page)
        *page = g_new(struct block, BLOCKS_A_PAGE);
    struct block *block = *page + log_id % BLOCKS_A_PAGE;
    *block = *shape;
    block->pc = guest_pc;
    block->module = region->module.id;
    block->bias = region->module.bias;
    block->id = writer_add_block(cache->recorder->writer, block);
    atomic_store_explicit(&cache->next_log_id, log_id + 1, memory_order_release);
    return block;
}

static bool install_from_stock(struct code_cache *cache, const struct source *source, uint64_t guest_pc,
                               unsigned features, struct installed *out)
{
    struct region *region = source->region;
    const struct translation *translation =
        region->module.stock ? stock_find(region->module.stock, guest_pc - region->start, features) : NULL;
    if (!translation || !is_still_there(source, &translation->block, guest_pc))
        return false;
    out->translation = translation;
    out->hot_offset = arena_install(region->arena, translation, guest_pc, cache->next_log_id);
    if (out->hot_offset)
        out->block = add_block(cache, region, &translation->block, guest_pc);
    return out->hot_offset;
}

static enum translate_status install(struct code_cache *cache, struct source *source, uint64_t guest_pc,
                                     unsigned features, struct installed *out)
{
    if (install_from_stock(cache, source, guest_pc, features, out))
        return TRANSLATE_OK;
    struct region *region = source->region;
    struct translate_request request = {.guest_pc = guest_pc,
                                        .features = features,
                                        .region_start = region->start,
                                        .region_end = region->end,
                                        .changeable = region->changeable,
                                        .arena_start = region->arena->address,
                                        .arena_end = region->arena->address + ARENA_BYTES,
                                        .read = read_instruction,
                                        .context = source};
    enum translate_status status = translate(cache->translator, &request, &out->translation);
    if (status != TRANSLATE_OK)
        return status;
    out->hot_offset = arena_install(region->arena, out->translation, guest_pc, cache->next_log_id);
    g_assert(out->hot_offset);
    const struct translation *stocked =
        region->module.stock ? stock_add(region->module.stock, guest_pc - region->start, out->translation)
                             : NULL;
    struct block *clone = stocked ? NULL : block_clone(&out->translation->block);
    if (clone)
        g_ptr_array_add(cache->clones, clone);
    out->block = add_block(cache, region, stocked ? &stocked->block : clone, guest_pc);
    return TRANSLATE_OK;
}

static void aim_waiting_links(struct region *region, struct target *target)
{
    for (; target->waiting;
         target->waiting = g_array_index(region->waiting, struct waiting_link, target->waiting).next)
        arena_link(region->arena,
                   g_array_index(region->waiting, struct waiting_link, target->waiting).site_offset,
                   target->body_offset);
}

static bool offers(const struct target *target, unsigned features)
{
    return target->body_offset && (target->features & features) == features;
}

static void add_links(struct region *region, const struct installed *installed)
{
    uint64_t guest_pc = installed->block->pc;
    for (unsigned i = 0; i < installed->translation->link_count; i++) {
        const struct link *link = &installed->translation->links[i];
        uint64_t target_pc = guest_pc + (uint64_t)link->target_offset;
        unsigned features = link_features(guest_pc, target_pc);
        struct target *target = region_target(region, target_pc);
        if (offers(target, features)) {
            arena_link(region->arena, installed->hot_offset + link->site, target->body_offset);
            continue;
        }
        struct waiting_link waiting = {installed->hot_offset + link->site, target->waiting};
        target->waiting = region->waiting->len;
        target->wanted_features |= features;
        g_array_append_val(region->waiting, waiting);
    }
}

static void set_code(struct reply *reply, const struct arena *arena, uint32_t offset, bool is_entry)
{
    reply->kind = REPLY_CODE;
    reply->index = arena->index;
    reply->arena_address = arena->address;
    reply->code = arena->address + offset;
    reply->is_entry = is_entry;
}

static enum translate_status find_fixed(struct code_cache *cache, struct source *source, uint64_t guest_pc,
                                        bool direct, struct reply *reply)
{
    struct region *region = source->region;
    struct target *target = region_target(region, guest_pc);
    unsigned features =
        target->wanted_features | target->features | (direct ? 0 : FEATURE_CHECK | FEATURE_ENTRY);
    struct installed installed = {0};
    if (!offers(target, features)) {
        enum translate_status status = install(cache, source, guest_pc, features, &installed);
        if (status != TRANSLATE_OK)
            return status;
        target->body_offset = installed.hot_offset + installed.translation->body_offset;
        target->entry_distance =
            (uint8_t)(installed.translation->body_offset - installed.translation->entry_offset);
        target->features = (uint8_t)features;
    }
    set_code(reply, region->arena, target->body_offset - (direct ? 0 : target->entry_distance), !direct);
    aim_waiting_links(region, target);
    if (installed.block)
        add_links(region, &installed);
    return TRANSLATE_OK;
}

static enum translate_status find_changeable(struct code_cache *cache, struct source *source,
                                             uint64_t guest_pc, struct reply *reply)
{
    struct versions *versions = g_hash_table_lookup(cache->versions, GSIZE_TO_POINTER(guest_pc));
    if (!versions) {
        versions = g_new0(struct versions, 1);
        g_hash_table_insert(cache->versions, GSIZE_TO_POINTER(guest_pc), versions);
    }
    for (unsigned i = 0; i < MIN(versions->count, KEPT_VERSIONS); i++) {
        const struct version *version = &versions->kept[i];
        if (!version->arena->retired && version->block->module == source->region->module.id &&
            is_still_there(source, version->block, guest_pc)) {
            set_code(reply, version->arena, version->entry_offset, true);
            return TRANSLATE_OK;
        }
    }
    struct installed installed;
    enum translate_status status =
        install(cache, source, guest_pc, FEATURE_CHECK | FEATURE_ENTRY, &installed);
    if (status != TRANSLATE_OK)
        return status;
    struct version *version = &versions->kept[versions->count++ % KEPT_VERSIONS];
    *version = (struct version){installed.block, source->region->arena,
                                installed.hot_offset + installed.translation->entry_offset};
    set_code(reply, version->arena, version->entry_offset, true);
    return TRANSLATE_OK;
}

struct reply code_cache_find(struct code_cache *cache, struct space *space, uint64_t guest_pc, bool direct)
{
    struct reply reply;
    struct source source = {space, space_region(space, guest_pc, &reply)};
    struct region *region = source.region;
    if (!region)
        return reply;
    reply = (struct reply){.kind = REPLY_REFUSED,
                           .region_start = region->start,
                           .region_end = region->fetch_end,
                           .has_links = !region->changeable};
    if (!region->arena || (region->arena->retired && region->changeable))
        region->arena = choose_arena(cache, &source);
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

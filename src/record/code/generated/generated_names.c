#include "record/code/generated/generated_names.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/map64.h"
#include "record/os/machine.h"

/* Runtimes patch jumps and calls in live functions. More different bytes than that make another function. */
enum { GRANULE_SHIFT = 4, PATCH_BYTES = 8, MOST_PROBED_BYTES = 1 << 20, COMPARED_BYTES = 256 };

struct noted_block {
    const struct block *block;
    uint32_t log_id;
    uint32_t replaced; /* The number, from 1, of a block whose code it has overwritten; or 0. */
    uint64_t ticks;
    uint64_t since_ticks; /* No other code can have run there since then. */
};

struct generated_names {
    unsigned references;
    struct generated_names *parent;
    struct writer *writer;
    uint32_t image;
    struct name_files files;
    size_t seen[NAME_FILES]; /* How many functions of each file have been checked against the blocks. */
    uint64_t epoch, lookups, read_ticks, since_ticks;
    struct {
        uint64_t start, end, ticks;
    } change; /* The latest, until the next lookup. */

    GArray *blocks;
    block_renamer *renamer;
    void *renamer_context;
    struct map64 granules; /* The number of the latest block in each. */
    struct map64 mapped;   /* By start: the module, plus 1, that the image has there. */
};

/* A function, and the file that has announced it. */
struct naming {
    struct generated_function *function;
    const struct name_file *file;
};

static void start_epoch(struct generated_names *names)
{
    static _Atomic uint64_t epochs;
    names->epoch = ++epochs;
}

struct generated_names *generated_names_new(const struct named_process *process,
                                            struct generated_names *parent, struct writer *writer,
                                            struct code_watch *watch)
{
    struct generated_names *names = g_new(struct generated_names, 1);
    *names = (struct generated_names){.references = 1,
                                      .parent = generated_names_share(parent),
                                      .writer = writer,
                                      .image = process->image,
                                      .blocks = g_array_new(false, false, sizeof(struct noted_block))};
    if (parent && name_files_have_map(&parent->files)) /* Only its present lines are inherited. */
        name_files_read(&parent->files, false);
    name_files_init(&names->files, process, watch);
    start_epoch(names);
    return names;
}

struct generated_names *generated_names_share(struct generated_names *names)
{
    if (names)
        names->references++;
    return names;
}

void generated_names_release(struct generated_names *names)
{
    while (names && --names->references == 0) {
        struct generated_names *parent = names->parent;
        name_files_clear(&names->files);
        g_array_unref(names->blocks);
        map64_clear(&names->granules);
        map64_clear(&names->mapped);
        g_free(names);
        names = parent;
    }
}

bool generated_names_want_areas(const struct generated_names *names)
{
    return !names->files.all[NAMES_JITDUMP].path && (names->lookups & (names->lookups - 1)) == 0;
}

void generated_names_see_areas(struct generated_names *names, const struct areas *areas)
{
    for (; names; names = names->parent)
        name_files_find_dump(&names->files, areas);
}

uint64_t generated_names_epoch(const struct generated_names *names)
{
    return names->epoch;
}

void generated_names_note_change(struct generated_names *names, uint64_t start, uint64_t end)
{
    names->change = (__typeof__(names->change)){start, end, machine_ticks()};
    if (names->files.all[NAMES_JITDUMP].path)
        start_epoch(names);
}

static const struct noted_block *block_at(const struct generated_names *names, uint64_t number)
{
    return &g_array_index(names->blocks, struct noted_block, number - 1);
}

static size_t count_differences(const uint8_t *a, const uint8_t *b, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += a[i] != b[i];
    return count;
}

/* Whether the file's copy of the function has the block's code, but for so many bytes. */
static bool has_code(const struct name_file *file, const struct generated_function *function,
                     const struct block *block, size_t most)
{
    uint8_t stored[COMPARED_BYTES];
    uint64_t offset = block->pc - function->start;
    size_t size = MIN(MIN(block->code_bytes, sizeof stored), function->size - offset);
    return pread(file->fd, stored, size, (off_t)(function->code_offset + offset)) == (ssize_t)size &&
           count_differences(stored, block->code, size) <= most;
}

/* The function that had been announced when the block was made, unless the code shows that it had gone by
 * then and the next was announced late. */
static struct generated_function *choose(const struct name_file *file, const struct noted_block *noted)
{
    const struct block *block = noted->block;
    bool is_sure = false;
    struct generated_function *before = function_table_before(file->functions, block->pc, noted->ticks);
    struct generated_function *after =
        function_table_after(file->functions, block->pc, noted->ticks, &is_sure);
    before = before && before->name ? before : NULL;
    if (!after || !after->name)
        return before;
    if (after->code_offset && before && before->code_offset)
        return !has_code(file, before, block, 0) && has_code(file, after, block, 0) ? after : before;
    if (before && (!before->gone_ticks || noted->ticks < before->gone_ticks))
        return before;
    if (after->code_offset && has_code(file, after, block, 0))
        return after;
    return is_sure && noted->ticks > after->earlier_ticks &&
                   (!after->code_offset || has_code(file, after, block, PATCH_BYTES))
               ? after
               : NULL;
}

static struct naming name_announced(const struct generated_names *names, uint64_t guest_pc, uint64_t ticks)
{
    for (const struct name_file *file = names->files.all; file < names->files.all + NAME_FILES; file++) {
        struct generated_function *function =
            file->path ? function_table_before(file->functions, guest_pc, ticks) : NULL;
        if (function && function->name)
            return (struct naming){function, file};
    }
    return (struct naming){0};
}

static void read_inherited(const struct generated_names *names)
{
    for (struct generated_names *parent = names->parent; parent; parent = parent->parent)
        if (parent->files.all[NAMES_JITDUMP].path)
            name_files_read(&parent->files, false);
}

/* A forked process has the functions that its ancestors had. */
static struct naming name_inherited(const struct generated_names *names, uint64_t guest_pc)
{
    struct naming found = {0};
    for (; names->parent && !found.function; names = names->parent)
        found = name_announced(names->parent, guest_pc, names->files.start.ticks);
    return found;
}

static uint32_t write_function(struct writer *writer, struct naming naming)
{
    struct generated_function *function = naming.function;
    if (function->module)
        return function->module - 1;
    uint32_t module = writer_add_module(writer, &(struct module){.path = naming.file->path,
                                                                 .start = function->start,
                                                                 .end = function->start + function->size,
                                                                 .is_generated = true,
                                                                 .lines = function->lines.bytes,
                                                                 .line_bytes = function->lines.size});
    struct symbol symbol = {
        .address = function->start, .size = function->size, .name = function->name, .is_function = true};
    writer_add_symbols(writer, module, &symbol, 1);
    function->module = module + 1;
    return module;
}

/* Instructions are dated only roughly, so the first function at an address counts as there from the start. */
static uint32_t place_function(struct generated_names *names, struct naming naming, uint64_t guest_pc,
                               uint64_t ticks)
{
    const struct generated_function *function = naming.function;
    if (!function)
        return NO_MODULE;
    uint32_t module = write_function(names->writer, naming);
    uint64_t *mapped = map64_at(&names->mapped, function->start);
    if (*mapped == module + UINT64_C(1))
        return module;
    bool is_first = !*mapped && !function->earlier_ticks &&
                    !function_table_before(naming.file->functions, guest_pc, function->ticks - 1);
    ticks = is_first ? names->files.start.ticks : MIN(ticks, function->ticks);
    if (*mapped)
        writer_add_mapping(names->writer,
                           &(struct mapping){names->image, (uint32_t)(*mapped - 1), 0, ticks, false});
    writer_add_mapping(names->writer, &(struct mapping){names->image, module, 0, ticks, true});
    *mapped = module + UINT64_C(1);
    return module;
}

uint32_t generated_names_module(struct generated_names *names, uint64_t guest_pc)
{
    if (names->lookups++ == 0)
        read_inherited(names);
    names->read_ticks = name_files_read(&names->files, false);
    bool follows_change = guest_pc >= names->change.start && guest_pc < names->change.end;
    names->since_ticks = follows_change ? names->change.ticks : names->read_ticks;
    names->change.end = 0;
    struct naming naming = name_announced(names, guest_pc, UINT64_MAX);
    return place_function(names, naming.function ? naming : name_inherited(names, guest_pc), guest_pc,
                          names->since_ticks);
}

static bool overwrites(const struct block *block, const struct block *old)
{
    uint64_t start = MAX(block->pc, old->pc),
             end = MIN(block->pc + block->code_bytes, old->pc + old->code_bytes);
    return start < end && count_differences(block->code + (start - block->pc), old->code + (start - old->pc),
                                            end - start) > PATCH_BYTES;
}

/* A short block follows no jump, so its bytes lie end to end. */
void generated_names_add_block(struct generated_names *names, const struct block *block, uint32_t log_id,
                               block_renamer *renamer, void *context)
{
    struct noted_block noted = {
        .block = block, .log_id = log_id, .ticks = names->read_ticks, .since_ticks = names->since_ticks};
    for (uint64_t at = block->pc >> GRANULE_SHIFT; at <= (block->pc + block->code_bytes - 1) >> GRANULE_SHIFT;
         at++) {
        uint64_t *latest = map64_at(&names->granules, at);
        if (*latest > noted.replaced && overwrites(block, block_at(names, *latest)->block))
            noted.replaced = (uint32_t)*latest;
        *latest = names->blocks->len + UINT64_C(1);
    }
    if (noted.replaced && names->files.all[NAMES_PERF_MAP].path)
        start_epoch(names);
    g_array_append_val(names->blocks, noted);
    names->renamer = renamer;
    names->renamer_context = context;
}

static bool covers_older_block(const struct generated_names *names, const struct generated_function *function)
{
    uint64_t end = function->start + function->size;
    if (function->size > MOST_PROBED_BYTES)
        return true;
    for (uint64_t at = function->start >> GRANULE_SHIFT; at <= (end - 1) >> GRANULE_SHIFT; at++) {
        uint64_t number = map64_get(&names->granules, at);
        const struct noted_block *noted = number ? block_at(names, number) : NULL;
        if (noted && noted->ticks < function->ticks && noted->block->pc < end &&
            noted->block->pc + noted->block->code_bytes > function->start)
            return true;
    }
    return false;
}

void generated_names_see_write(struct generated_names *names, uint64_t file_key,
                               void (*forget)(void *context, uint64_t start, uint64_t end), void *context)
{
    for (unsigned i = 0; i < NAME_FILES; i++) {
        const struct name_file *file = &names->files.all[i];
        if (!file->path || file->key != file_key)
            continue;
        name_files_read(&names->files, false);
        for (; names->seen[i] < function_table_count(file->functions); names->seen[i]++) {
            const struct generated_function *function = function_table_at(file->functions, names->seen[i]);
            if (covers_older_block(names, function))
                forget(context, function->start, function->start + function->size);
        }
    }
}

/* Where code was overwritten and nothing was announced meanwhile, the function before had gone, and the one
 * after was not there from the start. The blocks that directly followed the overwritten one were of the old
 * code too. */
static void date_replacement(const struct function_table *functions, const struct noted_block *old,
                             const struct noted_block *noted)
{
    uint64_t address = MAX(old->block->pc, noted->block->pc);
    struct generated_function *before = function_table_before(functions, address, old->ticks);
    struct generated_function *after = function_table_after(functions, address, old->ticks, &(bool){false});
    if (!after)
        return;
    while (old + 1 < noted && old[1].ticks < after->ticks && old[1].block->pc - after->start < after->size)
        old++;
    after->earlier_ticks = MAX(after->earlier_ticks, old->ticks);
    if (before && !before->gone_ticks && after->ticks > noted->ticks)
        before->gone_ticks = noted->ticks;
}

static struct naming name_finally(const struct generated_names *names, const struct noted_block *noted)
{
    for (const struct name_file *file = names->files.all; file < names->files.all + NAME_FILES; file++) {
        struct generated_function *function = file->path ? choose(file, noted) : NULL;
        if (function)
            return (struct naming){function, file};
    }
    return name_inherited(names, noted->block->pc);
}

static bool is_misnamed(const struct generated_names *names, const struct noted_block *noted)
{
    const struct generated_function *function = name_finally(names, noted).function;
    return function ? !function->module || function->module - 1 != noted->block->module
                    : noted->block->module != NO_MODULE;
}

/* Of two mappings that hold an address, readers take the later one in the trace. So all are written again. */
static void rename_blocks(struct generated_names *names)
{
    g_autoptr(GArray) renamings = g_array_new(false, false, sizeof(struct block_renaming));
    map64_clear(&names->mapped);
    for (guint number = 1; number <= names->blocks->len; number++) {
        const struct noted_block *noted = block_at(names, number);
        uint32_t module =
            place_function(names, name_finally(names, noted), noted->block->pc, noted->since_ticks);
        if (module != noted->block->module)
            names->renamer(names->renamer_context, noted->log_id, module, renamings);
    }
    if (renamings->len)
        writer_add_renamings(names->writer, (const struct block_renaming *)renamings->data, renamings->len);
}

static void settle_names(struct generated_names *names, bool has_ended)
{
    if (!names->blocks->len)
        return;
    name_files_read(&names->files, has_ended);
    read_inherited(names);
    for (guint number = 1; number <= names->blocks->len; number++) {
        const struct noted_block *noted = block_at(names, number);
        for (unsigned i = 0; noted->replaced && i < NAME_FILES; i++)
            if (names->files.all[i].path)
                date_replacement(names->files.all[i].functions, block_at(names, noted->replaced), noted);
    }
    guint number = 1;
    while (number <= names->blocks->len && !is_misnamed(names, block_at(names, number)))
        number++;
    if (number <= names->blocks->len)
        rename_blocks(names);
}

void generated_names_finish(struct generated_names *names)
{
    settle_names(names, true);
}

void generated_names_drop_blocks(struct generated_names *names)
{
    settle_names(names, false);
    g_array_set_size(names->blocks, 0);
    map64_clear(&names->granules);
}

bool generated_names_exist(const struct generated_names *names)
{
    while (names && !names->files.all[NAMES_JITDUMP].path && !names->files.all[NAMES_PERF_MAP].path)
        names = names->parent;
    return names;
}

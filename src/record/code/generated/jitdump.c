#include "record/code/generated/jitdump.h"

#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map64.h"
#include "trace/codec/line_codec.h"

enum { MAGIC = 0x4a695444, FLAG_ARCH_TIMESTAMP = 1, MOST_RECORD_BYTES = 16 << 20, V8_DAMAGED_BYTES = 16 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_DEBUG_INFO };

/* V8 puts this in the header's padding. It adds the size of an ELF header to the address of each line, to
 * make up for what `perf inject` does. */
#define V8_PADDING 0xdeadbeefU
/* perf takes this file name for the one before. */
#define SAME_FILE "\xff"

struct file_header {
    uint32_t magic, version, total_size, machine, padding, pid;
    uint64_t timestamp, flags;
};

struct record_header {
    uint32_t id, total_size;
    uint64_t timestamp;
};

struct load_record {
    uint32_t pid, tid;
    uint64_t vma, code_address, code_size, code_index;
};

struct move_record {
    uint32_t pid, tid;
    uint64_t vma, old_address, new_address, code_size, code_index;
};

struct debug_record {
    uint64_t code_address, entry_count;
};

struct debug_entry {
    uint64_t address;
    uint32_t line, discriminator;
};

struct jitdump {
    struct clock_pair start;
    struct file_header header;
    uint64_t offset;        /* Of the next record; 0 before the header, and UINT64_MAX after damage. */
    struct map64 functions; /* By code index, the latest struct generated_function. */
    GHashTable *lines; /* Debug records as GBytes, by address, of functions that have not been loaded yet. */
};

struct jitdump *jitdump_new(struct clock_pair start)
{
    struct jitdump *dump = g_new(struct jitdump, 1);
    *dump = (struct jitdump){.start = start,
                             .lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref)};
    return dump;
}

void jitdump_free(struct jitdump *dump)
{
    map64_clear(&dump->functions);
    g_hash_table_unref(dump->lines);
    g_free(dump);
}

static bool take_fields(struct cursor *in, void *fields, size_t size_bytes)
{
    struct cursor bytes = cursor_take(in, size_bytes);
    if (!in->failed)
        memcpy(fields, bytes.at, size_bytes);
    return !in->failed;
}

static int compare_lines(const void *left, const void *right)
{
    const struct generated_line *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void take_debug_info(struct jitdump *dump, struct cursor in)
{
    struct debug_record record;
    struct cursor whole = in;
    if (take_fields(&in, &record, sizeof record))
        g_hash_table_insert(dump->lines, GSIZE_TO_POINTER(record.code_address),
                            g_bytes_new(whole.at, cursor_left(&whole)));
}

/* V8 ends a function's name with " SCRIPT:LINE:COLUMN". Returns that script if the damaged name can be it. */
static const char *script_of(const char *function, struct cursor damaged, size_t size, GStringChunk *strings)
{
    const char *end = strrchr(function, ':');
    end = end ? memrchr(function, ':', (size_t)(end - function)) : NULL;
    if (!end || size >= (size_t)(end - function) || end[-1 - (ptrdiff_t)size] != ' ' ||
        (size > V8_DAMAGED_BYTES &&
         memcmp(end - size + V8_DAMAGED_BYTES, damaged.at + V8_DAMAGED_BYTES, size - V8_DAMAGED_BYTES) != 0))
        return NULL;
    return g_string_chunk_insert_len(strings, end - size, (gssize)size);
}

/* Node 20 writes each file name from memory that it has freed. The length is right, but the first bytes are
 * malloc's, with zeros among them. So a name ends where the next entry's address is found, or at the padding.
 */
static const char *take_v8_file(struct cursor *in, const struct generated_function *function,
                                GStringChunk *strings)
{
    size_t size = 1, left = cursor_left(in);
    while (
        size + sizeof(struct debug_entry) < left &&
        (in->at[size - 1] || load_u64(in->at + size) - sizeof(Elf64_Ehdr) - function->start > function->size))
        size++;
    bool is_last = size + sizeof(struct debug_entry) >= left;
    struct cursor name = cursor_take(in, is_last ? left : size);
    size_t padding = 1;
    for (size = cursor_left(&name);
         padding <= MIN(size, is_last ? sizeof(uint64_t) : 1) && !name.at[size - padding]; padding++) {
        const char *script = script_of(function->name, name, size - padding, strings);
        bool is_sound = g_utf8_validate((const char *)name.at, (gssize)(size - padding), NULL);
        if (is_sound || script)
            return is_sound ? (const char *)name.at : script;
    }
    return "";
}

static void add_lines(const struct jitdump *dump, struct cursor in, struct generated_function *function)
{
    bool is_v8 = dump->header.padding == V8_PADDING;
    uint64_t start = function->start + (is_v8 ? sizeof(Elf64_Ehdr) : 0);
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(struct generated_line));
    g_autoptr(GStringChunk) strings = g_string_chunk_new(BUFSIZ);
    const char *file = "";
    struct debug_record record = {0};
    struct debug_entry entry;
    take_fields(&in, &record, sizeof record);
    for (uint64_t i = 0; i < record.entry_count && take_fields(&in, &entry, sizeof entry); i++) {
        const char *name = is_v8 ? take_v8_file(&in, function, strings) : cursor_string(&in);
        file = g_str_equal(name, SAME_FILE) ? file : name;
        struct generated_line line = {entry.address - start,
                                      *file && entry.line <= INT32_MAX ? entry.line : 0, file};
        if (line.offset < function->size)
            g_array_append_val(all, line);
    }
    g_array_sort(all, compare_lines);
    struct generated_line last = {0};
    for (guint i = 0; i < all->len; i++)
        line_encode(&function->lines, &last, g_array_index(all, struct generated_line, i));
}

static void remember(struct jitdump *dump, uint64_t code_index, const struct generated_function *function)
{
    if (function)
        *map64_at(&dump->functions, code_index) = (uintptr_t)function;
}

/* The name follows the fields, and the code follows the name. */
static void take_load(struct jitdump *dump, struct cursor in, const struct record_header *header,
                      struct function_table *table, uint64_t ticks)
{
    struct load_record record;
    if (!take_fields(&in, &record, sizeof record))
        return;
    const char *name = cursor_string(&in);
    if (!*name)
        return;
    uint64_t code_start = sizeof *header + sizeof record + strlen(name) + 1;
    bool has_code = record.code_size <= header->total_size - code_start;
    struct generated_function function = {record.code_address, record.code_size, ticks, g_strdup(name),
                                          .code_offset = has_code ? dump->offset + code_start : 0};
    GBytes *lines = g_hash_table_lookup(dump->lines, GSIZE_TO_POINTER(record.code_address));
    if (lines)
        add_lines(dump, cursor_over(g_bytes_get_data(lines, NULL), g_bytes_get_size(lines)), &function);
    g_hash_table_remove(dump->lines, GSIZE_TO_POINTER(record.code_address));
    remember(dump, record.code_index, function_table_add(table, function));
}

static void take_move(struct jitdump *dump, struct cursor in, struct function_table *table, uint64_t ticks)
{
    struct move_record record;
    if (!take_fields(&in, &record, sizeof record))
        return;
    const struct generated_function *old = GSIZE_TO_POINTER(map64_get(&dump->functions, record.code_index));
    if (!old)
        return;
    if (function_table_before(table, old->start, UINT64_MAX) == old)
        function_table_add(
            table, (struct generated_function){.start = old->start, .size = old->size, .ticks = ticks});
    struct generated_function moved = {record.new_address, old->size, ticks, g_strdup(old->name),
                                       .code_offset = old->code_offset};
    buffer_put(&moved.lines, old->lines.bytes, old->lines.size);
    remember(dump, record.code_index, function_table_add(table, moved));
}

static uint64_t ticks_of(const struct jitdump *dump, uint64_t timestamp, struct clock_pair now)
{
    struct clock_pair start = dump->start;
    if (dump->header.flags & FLAG_ARCH_TIMESTAMP)
        return timestamp > start.ticks ? MIN(timestamp, now.ticks) : now.ticks;
    if (timestamp <= start.ns || timestamp >= now.ns)
        return now.ticks;
    return start.ticks +
           (uint64_t)((__uint128_t)(timestamp - start.ns) * (now.ticks - start.ticks) / (now.ns - start.ns));
}

static bool read_at(int fd, uint64_t offset, void *bytes, size_t size_bytes)
{
    return pread(fd, bytes, size_bytes, (off_t)offset) == (ssize_t)size_bytes;
}

static void take_record(struct jitdump *dump, int fd, const struct record_header *header,
                        struct function_table *table, uint64_t ticks)
{
    size_t size_bytes = MIN(header->total_size - sizeof *header, MOST_RECORD_BYTES);
    g_autofree uint8_t *body = g_malloc(size_bytes + 1);
    if (!read_at(fd, dump->offset + sizeof *header, body, size_bytes))
        return;
    struct cursor in = cursor_over(body, size_bytes);
    if (header->id == RECORD_LOAD)
        take_load(dump, in, header, table, ticks);
    else if (header->id == RECORD_MOVE)
        take_move(dump, in, table, ticks);
    else
        take_debug_info(dump, in);
}

void jitdump_read(struct jitdump *dump, int fd, struct function_table *table, struct clock_pair now)
{
    if (dump->offset == 0 && read_at(fd, 0, &dump->header, sizeof dump->header)) {
        bool is_sound = dump->header.magic == MAGIC && dump->header.total_size >= sizeof dump->header;
        dump->offset = is_sound ? dump->header.total_size : UINT64_MAX;
    }
    struct stat status;
    if (dump->offset == 0 || fstat(fd, &status) != 0)
        return;
    /* A size of 0 may be room that a writer through a mapping has yet to fill. */
    struct record_header header;
    while (dump->offset < (uint64_t)status.st_size && read_at(fd, dump->offset, &header, sizeof header) &&
           header.total_size >= sizeof header &&
           header.total_size <= (uint64_t)status.st_size - dump->offset) {
        if (header.id <= RECORD_DEBUG_INFO)
            take_record(dump, fd, &header, table, ticks_of(dump, header.timestamp, now));
        dump->offset += header.total_size;
    }
}

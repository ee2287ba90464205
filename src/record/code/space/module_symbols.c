#include "record/code/space/module_symbols.h"

#include "trace/codec/symbol_codec.h"

enum { LEAST_STORED_COUNT = 256, SMALL_BODY_BYTES = 64 << 10 };

static void load(void *context, struct cache_file *file)
{
    struct module_symbols *symbols = context;
    cache_file_get(file, &symbols->count, sizeof symbols->count);
    cache_file_get_buffer(file, &symbols->body);
}

/* Many traces will hold this body, and it is a good part of a short one. */
static void save(void *context, struct cache_file *file)
{
    struct module_symbols *symbols = context;
    if (symbols->body.size <= SMALL_BODY_BYTES) {
        symbols->body.size = 0;
        symbols_encode(symbols->all, symbols->count, true, &symbols->body);
    }
    cache_file_put(file, &symbols->count, sizeof symbols->count);
    cache_file_put_buffer(file, &symbols->body);
}

static bool read_stored(struct module_symbols *symbols, struct cache_folder *folder, const char *key)
{
    if (cache_folder_load(folder, key, load, symbols) != CACHE_ENTRY_LOADED)
        return false;
    symbols->count_in_body = symbols->count;
    symbols->all = symbols->decoded =
        symbols_decode(cursor_over(symbols->body.bytes, symbols->body.size), symbols->count, &symbols->names);
    return symbols->all;
}

void module_symbols_read(struct module_symbols *symbols, struct elf_file *elf, struct cache_folder *folder)
{
    *symbols = (struct module_symbols){0};
    g_autofree char *source = folder ? elf_file_describe_symbols(elf) : NULL;
    g_autofree char *key = source ? g_strconcat("symbols ", source, NULL) : NULL;
    if (key && read_stored(symbols, folder, key)) {
        elf_file_skip_symbols(elf);
        return;
    }
    symbols->all = elf_file_symbols(elf, &symbols->count);
    symbols->body.size = 0;
    symbols->count_in_body = symbols_encode(symbols->all, symbols->count, false, &symbols->body);
    if (symbols->count >= LEAST_STORED_COUNT && symbols->count_in_body == symbols->count)
        symbols->key = g_steal_pointer(&key);
}

void module_symbols_store(struct module_symbols *symbols, struct cache_folder *folder)
{
    if (symbols->key)
        cache_folder_store(folder, symbols->key, symbols->body.size, save, symbols);
}

void module_symbols_clear(struct module_symbols *symbols)
{
    buffer_free(&symbols->body);
    buffer_free(&symbols->names);
    g_free(symbols->decoded);
    g_free(symbols->key);
}

#include "trace/codec/symbol_codec.h"

#include "trace/file/section.h"

enum { SECTION_SYMBOL_EXTENTS = 1, SECTION_SYMBOL_NAMES, SYMBOLS_MAX_SECTION_BYTES = 256 << 20 };

size_t symbols_encode(const struct symbol *symbols, size_t count, bool is_thorough, struct buffer *body)
{
    enum { THOROUGH_LEVEL = 9 };
    int level = is_thorough ? THOROUGH_LEVEL : SECTION_TABLES_LEVEL;
    struct buffer extents = {0}, names = {0};
    size_t kept = 0;
    for (uint64_t address = 0; kept < count; address = symbols[kept++].address) {
        const struct symbol *symbol = &symbols[kept];
        size_t room_bytes = SYMBOLS_MAX_SECTION_BYTES - MAX(names.size, extents.size);
        if (strlen(symbol->name) + sizeof(uint8_t[3][NUMBER_MAX_BYTES]) > room_bytes)
            break; /* Readers would refuse the whole table. */
        buffer_put_number(&extents, symbol->address - address);
        buffer_put_number(&extents, symbol->size);
        buffer_put_number(&extents, symbol->is_ifunc ? 2 : symbol->is_function);
        buffer_put_string(&names, symbol->name);
    }
    section_put(body, SECTION_SYMBOL_EXTENTS, &extents, level);
    section_put(body, SECTION_SYMBOL_NAMES, &names, level);
    buffer_free(&extents);
    buffer_free(&names);
    return kept;
}

static struct symbol *decode_symbols(struct cursor extents, struct cursor names, uint64_t count)
{
    if (count > cursor_left(&extents) / 3 || count > cursor_left(&names))
        return NULL;
    struct symbol *symbols = g_new(struct symbol, count + 1);
    for (uint64_t i = 0, address = 0; i < count; i++) {
        symbols[i].address = address += cursor_at_most(&extents, UINT64_MAX - address);
        symbols[i].size = cursor_number(&extents);
        uint64_t kind = cursor_at_most(&extents, 2);
        symbols[i].is_function = kind > 0;
        symbols[i].is_ifunc = kind == 2;
        symbols[i].name = cursor_string(&names);
        if (names.failed)
            break;
    }
    if (!cursor_finished(&extents) || !cursor_finished(&names))
        g_clear_pointer(&symbols, g_free);
    return symbols;
}

struct symbol *symbols_decode(struct cursor body, uint64_t count, struct buffer *names)
{
    struct buffer extents = {0};
    struct symbol *symbols =
        decode_symbols(section_get(body, SECTION_SYMBOL_EXTENTS, SYMBOLS_MAX_SECTION_BYTES, &extents),
                       section_get(body, SECTION_SYMBOL_NAMES, SYMBOLS_MAX_SECTION_BYTES, names), count);
    buffer_free(&extents);
    return symbols;
}

#include "trace/codec/summary_codec.h"

#include "trace/file/section.h"

/* A section's tag is its column plus 1. */
enum column { STRINGS, FUNCTIONS, SCOPES, SPANS, CALLS, THREAD_LOCALS, COLUMNS };
enum { FULL_FRAME_BYTES = 4 << 20, MAX_SECTION_BYTES = 64 << 20 };
enum { HAS_LINES = 1, FILE_HAS_LINES = 2, FUNCTION_FLAGS = 3 };
enum { IS_JUMP = 1, IS_DIRECT = 2, RETURNS_RESULT = 4, IS_REFERENCE = 8, CALL_FLAG_BITS = 4 };

struct summary_encoder {
    struct buffer columns[COLUMNS];
    GHashTable *numbers; /* Of strings, from 1. */
    uint64_t address;    /* Where the previous function ended. */
};

/* 0 is no string, 1 the next new one, and n the one that was new n - 1 strings ago. */
static void put_string(struct summary_encoder *encoder, enum column column, const char *text)
{
    guint count = g_hash_table_size(encoder->numbers);
    guint number = text ? GPOINTER_TO_UINT(g_hash_table_lookup(encoder->numbers, text)) : 0;
    buffer_put_number(&encoder->columns[column], number ? count - number + 2 : text != NULL);
    if (text && !number) {
        g_hash_table_insert(encoder->numbers, (char *)text, GUINT_TO_POINTER(count + 1));
        buffer_put_string(&encoder->columns[STRINGS], text);
    }
}

static void put_scopes(struct summary_encoder *encoder, const struct function_summary *function)
{
    uint64_t entry = function->start;
    for (uint32_t i = 0; i < function->scope_count; entry = function->scopes[i++].entry) {
        const struct summary_scope *scope = &function->scopes[i];
        put_string(encoder, SCOPES, scope->name);
        put_string(encoder, SCOPES, scope->file);
        buffer_put_signed(&encoder->columns[SCOPES], scope->entry - entry);
        buffer_put_number(&encoder->columns[SCOPES], scope->caller == NO_SCOPE ? 0 : i - scope->caller);
    }
}

static void put_spans(struct buffer *out, const struct function_summary *function)
{
    struct summary_span last = {.end = function->start};
    for (uint32_t i = 0; i < function->span_count; last = function->spans[i++]) {
        const struct summary_span *span = &function->spans[i];
        buffer_put_number(out, span->start - last.end);
        buffer_put_number(out, span->end - span->start);
        buffer_put_signed(out, (uint64_t)span->scope - last.scope);
    }
}

static void put_calls(struct buffer *out, const struct function_summary *function)
{
    uint64_t address = function->start;
    for (uint32_t i = 0; i < function->call_count; address = function->calls[i++].address) {
        const struct summary_call *call = &function->calls[i];
        buffer_put_number(out, call->address - address);
        buffer_put_number(out, (uint64_t)call->passing_scopes << CALL_FLAG_BITS |
                                   (call->is_jump ? IS_JUMP : 0) | (call->is_reference ? IS_REFERENCE : 0) |
                                   (call->target ? IS_DIRECT : 0) |
                                   (call->returns_result ? RETURNS_RESULT : 0));
        if (call->target)
            buffer_put_number(out, call->target);
        if (call->returns_result)
            buffer_put(out, call->arguments, sizeof call->arguments);
    }
}

static void put_function(struct summary_encoder *encoder, const struct function_summary *function)
{
    struct buffer *out = &encoder->columns[FUNCTIONS];
    buffer_put_signed(out, function->start - encoder->address);
    buffer_put_number(out, function->end - function->start);
    buffer_put_number(out, (function->has_lines ? HAS_LINES : 0) |
                               (function->file_has_lines ? FILE_HAS_LINES : 0));
    buffer_put_number(out, function->scope_count);
    buffer_put_number(out, function->span_count);
    buffer_put_number(out, function->call_count);
    encoder->address = function->end;
    put_scopes(encoder, function);
    put_spans(&encoder->columns[SPANS], function);
    put_calls(&encoder->columns[CALLS], function);
}

static void put_thread_locals(struct summary_encoder *encoder, const GArray *locals)
{
    for (guint i = 0; i < locals->len; i++) {
        const struct symbol *local = &g_array_index(locals, struct symbol, i);
        buffer_put_signed(&encoder->columns[THREAD_LOCALS], local->address);
        buffer_put_number(&encoder->columns[THREAD_LOCALS], local->size);
        put_string(encoder, THREAD_LOCALS, local->name);
    }
}

static bool is_full(const struct summary_encoder *encoder)
{
    size_t size_bytes = 0;
    for (unsigned column = 0; column < COLUMNS; column++)
        size_bytes += encoder->columns[column].size;
    return size_bytes >= FULL_FRAME_BYTES;
}

guint summaries_encode(const struct summary_batch *batch, guint first, struct buffer *body)
{
    struct summary_encoder encoder = {.numbers = g_hash_table_new(g_str_hash, g_str_equal)};
    guint next = first;
    while (next < batch->functions->len && !is_full(&encoder))
        put_function(&encoder, batch->functions->pdata[next++]);
    if (first == 0 && batch->thread_locals)
        put_thread_locals(&encoder, batch->thread_locals);
    for (unsigned column = 0; column < COLUMNS; column++) {
        section_put(body, column + 1, &encoder.columns[column], SECTION_TABLES_LEVEL);
        buffer_free(&encoder.columns[column]);
    }
    g_hash_table_unref(encoder.numbers);
    return next;
}

struct summary_decoder {
    struct cursor columns[COLUMNS];
    GPtrArray *strings;
    uint64_t address;
};

static const char *read_string(struct summary_decoder *decoder, enum column column)
{
    uint64_t number = cursor_at_most(&decoder->columns[column], decoder->strings->len + 1);
    if (number != 1)
        return number ? decoder->strings->pdata[decoder->strings->len + 1 - number] : NULL;
    const char *text = cursor_string(&decoder->columns[STRINGS]);
    g_ptr_array_add(decoder->strings, (char *)text);
    return text;
}

static void read_scopes(struct summary_decoder *decoder, struct function_summary *function)
{
    struct cursor *in = &decoder->columns[SCOPES];
    function->scopes = g_new(struct summary_scope, function->scope_count);
    uint64_t entry = function->start;
    for (uint32_t i = 0; i < function->scope_count; i++) {
        struct summary_scope *scope = &function->scopes[i];
        scope->name = read_string(decoder, SCOPES);
        scope->file = read_string(decoder, SCOPES);
        scope->entry = entry += cursor_signed(in);
        uint32_t distance = (uint32_t)cursor_at_most(in, i);
        scope->caller = distance ? i - distance : NO_SCOPE;
    }
}

static void read_spans(struct cursor *in, struct function_summary *function)
{
    function->spans = g_new(struct summary_span, function->span_count);
    uint64_t address = function->start, scope = 0;
    for (uint32_t i = 0; i < function->span_count; i++) {
        struct summary_span *span = &function->spans[i];
        span->start = address += cursor_at_most(in, function->end - address);
        span->end = address += cursor_at_most(in, function->end - address);
        scope += cursor_signed(in);
        span->scope = (uint32_t)scope;
        in->failed |= scope >= function->scope_count;
    }
}

static void read_calls(struct cursor *in, struct function_summary *function)
{
    function->calls = g_new0(struct summary_call, function->call_count);
    uint64_t address = function->start;
    for (uint32_t i = 0; i < function->call_count; i++) {
        struct summary_call *call = &function->calls[i];
        call->address = address += cursor_at_most(in, function->end - address);
        uint64_t flags = cursor_number(in);
        call->passing_scopes = (uint32_t)(flags >> CALL_FLAG_BITS);
        call->is_jump = flags & IS_JUMP;
        call->is_reference = flags & IS_REFERENCE;
        call->returns_result = flags & RETURNS_RESULT;
        call->target = flags & IS_DIRECT ? cursor_number(in) : 0;
        for (unsigned k = 0; call->returns_result && k < SUMMARY_ARGUMENTS; k++)
            call->arguments[k] = cursor_byte(in);
    }
}

/* Each item takes at least two bytes of its column. */
static uint32_t read_count(struct summary_decoder *decoder, enum column column)
{
    return (uint32_t)cursor_at_most(&decoder->columns[FUNCTIONS], cursor_left(&decoder->columns[column]) / 2);
}

static struct function_summary *read_function(struct summary_decoder *decoder)
{
    struct cursor *in = &decoder->columns[FUNCTIONS];
    struct function_summary *function = g_new(struct function_summary, 1);
    function->start = decoder->address + cursor_signed(in);
    function->end = decoder->address = function->start + cursor_at_most(in, UINT64_MAX - function->start);
    uint64_t flags = cursor_at_most(in, FUNCTION_FLAGS);
    function->has_lines = flags & HAS_LINES;
    function->file_has_lines = flags & FILE_HAS_LINES;
    function->scope_count = read_count(decoder, SCOPES);
    function->span_count = read_count(decoder, SPANS);
    function->call_count = read_count(decoder, CALLS);
    read_scopes(decoder, function);
    read_spans(&decoder->columns[SPANS], function);
    read_calls(&decoder->columns[CALLS], function);
    return function;
}

static void read_thread_local(struct summary_decoder *decoder, GArray *locals)
{
    struct cursor *in = &decoder->columns[THREAD_LOCALS];
    struct symbol local = {.address = cursor_signed(in)};
    local.size = cursor_number(in);
    local.name = read_string(decoder, THREAD_LOCALS);
    in->failed |= !local.name;
    g_array_append_val(locals, local);
}

static bool has_more(const struct summary_decoder *decoder, enum column wanted)
{
    for (unsigned column = 0; column < COLUMNS; column++)
        if (decoder->columns[column].failed)
            return false;
    return cursor_left(&decoder->columns[wanted]) > 0;
}

bool summaries_decode(struct cursor body, struct summary_batch *batch, struct buffer *strings)
{
    struct buffer storage[COLUMNS] = {0};
    struct summary_decoder decoder = {.strings = g_ptr_array_new()};
    for (unsigned column = 0; column < COLUMNS; column++)
        decoder.columns[column] =
            section_get(body, column + 1, MAX_SECTION_BYTES, column == STRINGS ? strings : &storage[column]);
    guint functions_before = batch->functions->len, locals_before = batch->thread_locals->len;
    while (has_more(&decoder, FUNCTIONS))
        g_ptr_array_add(batch->functions, read_function(&decoder));
    while (has_more(&decoder, THREAD_LOCALS))
        read_thread_local(&decoder, batch->thread_locals);

    bool is_sound = true;
    for (unsigned column = 0; column < COLUMNS; column++) {
        is_sound &= cursor_finished(&decoder.columns[column]);
        buffer_free(&storage[column]);
    }
    g_ptr_array_unref(decoder.strings);
    if (!is_sound) {
        g_ptr_array_set_size(batch->functions, (int)functions_before);
        g_array_set_size(batch->thread_locals, locals_before);
    }
    return is_sound;
}

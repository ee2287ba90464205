#include "base/bytes.h"

void buffer_grow(struct buffer *buffer, size_t room_bytes)
{
    buffer->capacity = MAX(buffer->size + room_bytes + 64, buffer->capacity + buffer->capacity / 2);
    buffer->bytes = g_realloc(buffer->bytes, buffer->capacity);
}

void buffer_free(struct buffer *buffer)
{
    g_free(buffer->bytes);
    *buffer = (struct buffer){0};
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size_bytes)
{
    if (size_bytes == 0)
        return;
    memcpy(buffer_reserve(buffer, size_bytes), bytes, size_bytes);
    buffer->size += size_bytes;
}

void buffer_put_string(struct buffer *buffer, const char *text)
{
    if (text)
        buffer_put(buffer, text, strlen(text));
    buffer_put_byte(buffer, 0);
}

struct cursor cursor_over(const uint8_t *bytes, size_t size_bytes)
{
    static const uint8_t nothing[1];
    if (size_bytes == 0)
        bytes = nothing; /* Arithmetic on a null pointer is undefined. */
    return (struct cursor){.at = bytes, .end = bytes + size_bytes};
}

uint64_t cursor_long_number(struct cursor *in)
{
    uint64_t value = 0;
    for (unsigned shift = 0; in->at < in->end; shift += 7) {
        uint8_t byte = *in->at++;
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->failed = true;
    return 0;
}

const char *cursor_string(struct cursor *in)
{
    const char *text = (const char *)in->at;
    const uint8_t *nul = memchr(in->at, 0, cursor_left(in));
    if (!nul) {
        in->failed = true;
        return "";
    }
    in->at = nul + 1;
    return text;
}

/* bytes.h: a growing buffer to write into, and a bounds-checked cursor to read with.
 *
 * Fixed-width integers are little-endian. A number is a base-128 integer, low digits first. A signed number
 * is zigzagged first: 0, -1, 1, -2 become 0, 1, 2, 3. */
#ifndef FURROW_BASE_BYTES_H
#define FURROW_BASE_BYTES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { NUMBER_MAX_BYTES = 10 };

/* All zeros is an empty buffer. */
struct buffer {
    uint8_t *bytes;
    size_t size, capacity;
};

/* A read that does not fit gives zeros and sets `failed` for good, so one test can follow many reads. */
struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

static inline uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ (0 - (value >> 63));
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

static inline uint32_t load_u32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return GUINT32_FROM_LE(value);
}

static inline uint64_t load_u64(const uint8_t *at)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return GUINT64_FROM_LE(value);
}

static inline void store_u32(uint8_t *at, uint32_t value)
{
    value = GUINT32_TO_LE(value);
    memcpy(at, &value, sizeof value);
}

static inline void store_u64(uint8_t *at, uint64_t value)
{
    value = GUINT64_TO_LE(value);
    memcpy(at, &value, sizeof value);
}

/* Returns the end of what it wrote. */
static inline uint8_t *store_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

void buffer_grow(struct buffer *buffer, size_t room_bytes);
void buffer_free(struct buffer *buffer); /* Leaves it empty. */

/* Returns the buffer's end, with at least that much room behind it. The size does not change. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t room_bytes)
{
    if (buffer->capacity - buffer->size <= room_bytes)
        buffer_grow(buffer, room_bytes);
    return buffer->bytes + buffer->size;
}

/* Empties the buffer, and returns its memory as an uninitialised array. */
static inline void *buffer_as_array(struct buffer *buffer, size_t count, size_t element_bytes)
{
    buffer->size = 0;
    return buffer_reserve(buffer, count * element_bytes);
}

static inline void buffer_put_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline void buffer_put_number(struct buffer *buffer, uint64_t value)
{
    uint8_t *end = store_number(buffer_reserve(buffer, NUMBER_MAX_BYTES), value);
    buffer->size = (size_t)(end - buffer->bytes);
}

static inline void buffer_put_signed(struct buffer *buffer, uint64_t value)
{
    buffer_put_number(buffer, zigzag(value));
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t size_bytes);
void buffer_put_string(struct buffer *buffer, const char *text); /* With its NUL. NULL counts as "". */

struct cursor cursor_over(const uint8_t *bytes, size_t size_bytes);

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->at);
}

/* Whether all of it was read, and no more. */
static inline bool cursor_finished(const struct cursor *in)
{
    return !in->failed && in->at == in->end;
}

static inline uint8_t cursor_byte(struct cursor *in)
{
    if (in->at < in->end)
        return *in->at++;
    in->failed = true;
    return 0;
}

uint64_t cursor_long_number(struct cursor *in);

static inline uint64_t cursor_number(struct cursor *in)
{
    return in->at < in->end && *in->at < 0x80 ? *in->at++ : cursor_long_number(in);
}

static inline uint64_t cursor_signed(struct cursor *in)
{
    return unzigzag(cursor_number(in));
}

/* A number, which fails if it is above `limit`. */
static inline uint64_t cursor_at_most(struct cursor *in, uint64_t limit)
{
    uint64_t value = cursor_number(in);
    if (value <= limit)
        return value;
    in->failed = true;
    return 0;
}

/* The next bytes; empty and failed if they are absent. */
static inline struct cursor cursor_take(struct cursor *in, uint64_t size_bytes)
{
    struct cursor part = {.at = in->at};
    if (size_bytes <= cursor_left(in))
        in->at += size_bytes;
    else
        in->failed = part.failed = true;
    part.end = in->at;
    return part;
}

const char *cursor_string(struct cursor *in); /* Points into the input; "" on failure. */

#endif

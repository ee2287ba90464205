/* digits.h: numbers as text, for loops where printf would cost more than decoding the trace.
 *
 * Each function writes at `at`, adds no NUL, and returns the end. To work without a loop over digits, it may
 * scribble on up to 16 bytes past that end. */
#ifndef FURROW_BASE_DIGITS_H
#define FURROW_BASE_DIGITS_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* Writes the bytes of `characters`, most significant first. */
static inline void put_eight(char *at, uint64_t characters)
{
    characters = GUINT64_TO_BE(characters);
    memcpy(at, &characters, sizeof characters);
}

/* Moves each nibble to a byte of its own, and lifts those over 9 to the letters. */
static inline uint64_t hex_characters(uint32_t value)
{
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles | nibbles << 4) & EACH_BYTE(0x0f);
    uint64_t letters = (nibbles + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
    return nibbles + EACH_BYTE('0') + letters * ('a' - '0' - 10);
}

/* Lower case, without "0x", and padded with zeros to `min_digits`, which is 1 to 16. */
static inline char *put_hex(char *at, uint64_t value, int min_digits)
{
    int digits = MAX(min_digits, 16 - __builtin_clzll(value | 1) / 4);
    value <<= 64 - 4 * digits;
    put_eight(at, hex_characters((uint32_t)(value >> 32)));
    put_eight(at + 8, hex_characters((uint32_t)value));
    return at + digits;
}

static inline char *put_address(char *at, uint64_t address)
{
    return put_hex(stpcpy(at, "0x"), address, 1);
}

/* The eight digits of a value below 10^8, one to a byte. It halves the groups of digits twice, all at once,
 * by multiplying with the reciprocals of 100 and 10. */
static inline uint64_t decimal_digits(uint64_t value)
{
    uint64_t fours = (value / 10000) << 32 | value % 10000;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = hundreds << 16 | (fours - hundreds * 100);
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens << 8 | (twos - tens * 10);
}

static inline char *put_long_decimal(char *at, uint64_t value)
{
    enum { GROUP = 100000000 };
    uint64_t lower_groups[2];
    int count = 0;
    for (; value >= GROUP; value /= GROUP)
        lower_groups[count++] = value % GROUP;

    uint64_t digits = decimal_digits(value);
    int leading_zeros = __builtin_clzll(digits | 1) / 8;
    put_eight(at, (digits << 8 * leading_zeros) + EACH_BYTE('0'));
    for (at += 8 - leading_zeros; count > 0; at += 8)
        put_eight(at, decimal_digits(lower_groups[--count]) + EACH_BYTE('0'));
    return at;
}

/* Most sizes have one digit. */
static inline char *put_decimal(char *at, uint64_t value)
{
    if (value >= 10)
        return put_long_decimal(at, value);
    *at = (char)('0' + value);
    return at + 1;
}

/* Fills with spaces up to `column`, which is at most 16 bytes on, and adds at least one. */
static inline char *put_padding(char *at, char *column)
{
    memset(at, ' ', 16);
    return MAX(at + 1, column);
}

#endif

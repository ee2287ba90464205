/* radix_sort.h: a stable sort of items that start with a uint64_t key, several times as fast as qsort on
 * addresses. It is inline so that the items' size is a constant. Thread safe. */
#ifndef FURROW_BASE_RADIX_SORT_H
#define FURROW_BASE_RADIX_SORT_H

#include <glib.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t radix_key(const char *item)
{
    uint64_t key;
    memcpy(&key, item, sizeof key);
    return key;
}

/* Only the bits in which keys differ cost a pass. */
static inline void radix_sort(void *items, size_t count, size_t item_bytes)
{
    enum { DIGIT_BITS = 13, DIGITS = 1 << DIGIT_BITS };
    char *from = items;
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++)
        differing |= radix_key(from + i * item_bytes) ^ radix_key(from);
    g_autofree char *spare = g_malloc_n(count, item_bytes);
    for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
        char *to = from == items ? spare : items;
        uint32_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[(radix_key(from + i * item_bytes) >> shift) % DIGITS + 1]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (const char *item = from; item < from + count * item_bytes; item += item_bytes)
            memcpy(to + places[(radix_key(item) >> shift) % DIGITS]++ * item_bytes, item, item_bytes);
        from = to;
    }
    if (from != items)
        memcpy(items, from, count * item_bytes);
}

#endif

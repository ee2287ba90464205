/* askers.c: allocates through wrappers and through functions that only look like them. It prints each block's
 * address with the function that the block must be named after. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))
#define EXPECT(name, block) printf("%lu %s\n", (unsigned long)(block), name)
#define ASKER(name, block)                                                                                   \
    void name(void);                                                                                         \
    APART void name(void)                                                                                    \
    {                                                                                                        \
        EXPECT(#name, block);                                                                                \
    }

volatile size_t size = 40;
size_t total_bytes;
void *volatile remembered;
void *(*volatile hook)(size_t) = malloc;
__thread long per_thread[4];

void *checked(size_t bytes);
void *jumping(size_t bytes);
void *nested(const char *why, size_t count, size_t each);
void *retrying(void *old, size_t bytes);
void *cleared(size_t bytes);
void *aligned(size_t bytes);
void *with_header(size_t bytes);
void *hooked(size_t bytes);
void *untyped_words(size_t count);
long *fixed_size(void);
long *scaling(size_t count);
long *counting(size_t count);
void *filling(size_t bytes);
void *copying(size_t bytes, const void *from);
void *storing(size_t bytes);
void *registering(size_t bytes);

APART void *checked(size_t bytes)
{
    void *block = malloc(bytes ? bytes : 1);
    if (!block) {
        fprintf(stderr, "no room for %zu bytes\n", bytes);
        abort();
    }
    return block;
}

APART void *jumping(size_t bytes)
{
    return malloc(bytes);
}

APART void *nested(const char *why, size_t count, size_t each)
{
    if (!why)
        abort();
    return checked(count * each);
}

APART void *retrying(void *old, size_t bytes)
{
    void *block;
    while (!(block = realloc(old, bytes)))
        malloc_trim(0);
    total_bytes += malloc_usable_size(block);
    return block;
}

APART void *cleared(size_t bytes)
{
    return memset(checked(bytes), 0, bytes);
}

APART void *aligned(size_t bytes)
{
    void *block;
    return posix_memalign(&block, 64, (bytes + 63) / 64 * 64) == 0 ? block : NULL;
}

APART void *with_header(size_t bytes)
{
    size_t *header = malloc(bytes + 2 * sizeof *header);
    if (!header)
        return NULL;
    header[0] = bytes;
    return header + 2;
}

APART void *hooked(size_t bytes)
{
    return hook(bytes);
}

INLINED void *inlined_wrapper(size_t bytes)
{
    void *block = calloc(1, bytes);
    if (!block)
        abort();
    return block;
}

APART void *untyped_words(size_t count)
{
    return malloc(count * 8);
}

INLINED void *inlined_words(size_t count)
{
    return malloc(count * 8); // NOLINT(clang-analyzer-optin.portability.UnixAPI): `size` is never 0.
}

ASKER(via_inlined_words, inlined_words(size))
ASKER(via_checked, checked(size))
ASKER(via_jumping, jumping(size))
ASKER(via_nested, nested("why", size, 8))
ASKER(via_retrying, retrying(NULL, size))
ASKER(via_cleared, cleared(size))
ASKER(via_aligned, aligned(size))
ASKER(via_header, (size_t *)with_header(size) - 2)
ASKER(via_inlined, inlined_wrapper(size))

APART long *fixed_size(void)
{
    return checked(800);
}

APART long *scaling(size_t count)
{
    return malloc(count * sizeof(long));
}

APART long *counting(size_t count)
{
    return calloc(count, sizeof(long));
}

APART void *filling(size_t bytes)
{
    size_t *block = checked(bytes);
    block[1] = bytes;
    return block;
}

APART void *copying(size_t bytes, const void *from)
{
    return memcpy(checked(bytes), from, bytes);
}

APART void *storing(size_t bytes)
{
    return remembered = malloc(bytes);
}

INLINED void *inlined_filling(size_t bytes)
{
    volatile size_t *block = checked(bytes);
    *block = bytes;
    return (void *)block;
}

INLINED long *inlined_typed(void)
{
    return malloc(96);
}

APART void *registering(size_t bytes)
{
    return storing(bytes);
}

int main(void)
{
    static const char zeros[64];
    via_checked();
    via_jumping();
    via_nested();
    via_retrying();
    via_cleared();
    via_aligned();
    via_header();
    via_inlined();
    via_inlined_words();
    EXPECT("main", untyped_words(size));
    EXPECT("main", hooked(size));
    EXPECT("fixed_size", fixed_size());
    EXPECT("scaling", scaling(size));
    EXPECT("counting", counting(size));
    EXPECT("filling", filling(size));
    EXPECT("copying", copying(size, zeros));
    EXPECT("storing", registering(size));
    EXPECT("inlined_filling", inlined_filling(size));
    EXPECT("inlined_typed", inlined_typed());
    per_thread[size % 4] = 1;
    return 0;
}

/* shadow.h: what is remembered of each 8-byte word of one process's memory.
 *
 * A word has a list of marks, each for some of its bytes: the accesses that no later one stands for, and the
 * synchronisation objects there. It also has a summary, which lets an access that repeats an earlier one of
 * the same epoch be passed over with one load. Summaries lie apart from the lists, so that they stay cached.
 */
#ifndef FURROW_ANALYSIS_RACES_DETECTOR_SHADOW_H
#define FURROW_ANALYSIS_RACES_DETECTOR_SHADOW_H

#include <glib.h>
#include <stdbool.h>

#include "base/map64.h"

enum {
    WORD_BYTES = 8,
    PAGE_WORDS = 512,
    PAGE_BYTES = PAGE_WORDS * WORD_BYTES,
    RECENT_PAGES = 4096,
    NEAR_MARKS = 2,
};

enum mark_kind {
    MARK_READ,
    MARK_WRITE,
    MARK_VARIABLE, /* Plain accesses to its bytes acquire and release. */
    MARK_OBJECT,   /* The first byte of a mutex or the like. */
};

struct __attribute__((packed, aligned(4))) mark {
    uint64_t value : 56; /* An access's epoch; otherwise a pointer to the `struct sync`. */
    uint64_t bytes : 8;  /* A bit for each. */
    uint32_t site : 29;
    uint32_t kind : 2;
    uint32_t kept : 1; /* By the selection's filters. */
};

struct word {
    uint32_t count;
    uint32_t capacity : 30;     /* 0 while the marks are near. */
    uint32_t has_variables : 1; /* Or had. */
    uint32_t has_raced : 1;
    union {
        struct mark near[NEAR_MARKS];
        struct mark *far;
    };
};

struct page {
    /* From the top: an epoch's time, whether the accesses were kept, a zero, the bytes that it wrote, and the
     * bytes that it read or wrote. */
    uint64_t summaries[PAGE_WORDS];
    struct word words[PAGE_WORDS];
};

/* All zeros is empty, once `drop` is set. */
struct shadow {
    struct map64 numbers;     /* From a page's number to its place in `pages`, counted from 1. */
    GPtrArray *pages;         /* NULL where one was forgotten. */
    GPtrArray *slabs, *spare; /* Spare pages are all zeros. */
    struct recent_page {
        uint64_t last_address;
        struct page *page;
    } recent[RECENT_PAGES];
    void (*drop)(void *context, uint64_t word_address, struct mark mark); /* For a forgotten `struct sync`. */
    void *context;
};

struct page *shadow_load_page(struct shadow *shadow, uint64_t address);

static inline struct page *shadow_page(struct shadow *shadow, uint64_t address)
{
    const struct recent_page *recent = &shadow->recent[address / PAGE_BYTES % RECENT_PAGES];
    return G_LIKELY(recent->last_address == (address | (PAGE_BYTES - 1))) ? recent->page
                                                                          : shadow_load_page(shadow, address);
}

static inline size_t word_index(uint64_t address)
{
    return address / WORD_BYTES % PAGE_WORDS;
}

/* Those of `size` bytes at `address` that lie in its word. */
static inline unsigned word_bytes(uint64_t address, uint64_t size)
{
    return ((1U << MIN(size, WORD_BYTES)) - 1) << address % WORD_BYTES & UINT8_MAX;
}

static inline struct mark *word_marks(struct word *word)
{
    return word->capacity ? word->far : word->near;
}

static inline struct sync *mark_sync(struct mark mark)
{
    return (struct sync *)(uintptr_t)mark.value;
}

void word_grow(struct word *word);

static inline void word_add(struct word *word, struct mark mark)
{
    if (word->count == MAX(word->capacity, NEAR_MARKS))
        word_grow(word);
    word_marks(word)[word->count++] = mark;
}

typedef void mark_visitor(void *context, uint64_t word_address, struct mark mark);

/* Forgets a range. `visit`, unless NULL, first sees each access to it, cut to the range. The time that this
 * takes follows what is remembered, however large the range. */
void shadow_forget(struct shadow *shadow, uint64_t address, uint64_t size, mark_visitor *visit,
                   void *context);
void shadow_clear(struct shadow *shadow);

#endif

#include "analysis/races/detector/shadow.h"

#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE_BYTES = 2 << 20, SMALL_SLAB_PAGES = 8, SMALL_SLABS = 16 };

/* Lookups are scattered, so a large shadow lies in huge pages of our own. */
static void add_slab(struct shadow *shadow)
{
    bool is_huge = shadow->slabs->len >= SMALL_SLABS;
    size_t size_bytes = is_huge ? HUGE_PAGE_BYTES : SMALL_SLAB_PAGES * sizeof(struct page);
    struct page *slab = g_aligned_alloc(1, size_bytes, is_huge ? HUGE_PAGE_BYTES : PAGE_BYTES);
    if (is_huge)
        madvise(slab, size_bytes, MADV_HUGEPAGE);
    memset(slab, 0, size_bytes);
    g_ptr_array_add(shadow->slabs, slab);
    for (size_t i = size_bytes / sizeof *slab; i-- > 0;)
        g_ptr_array_add(shadow->spare, slab + i);
}

struct page *shadow_load_page(struct shadow *shadow, uint64_t address)
{
    if (!shadow->pages) {
        shadow->pages = g_ptr_array_new();
        shadow->spare = g_ptr_array_new();
        shadow->slabs = g_ptr_array_new_with_free_func(g_aligned_free);
    }
    uint64_t *place = map64_at(&shadow->numbers, address / PAGE_BYTES);
    if (!*place) {
        g_ptr_array_add(shadow->pages, NULL);
        *place = shadow->pages->len;
    }
    void **page = &shadow->pages->pdata[*place - 1];
    if (!*page && shadow->spare->len == 0)
        add_slab(shadow);
    if (!*page)
        *page = g_ptr_array_steal_index(shadow->spare, shadow->spare->len - 1);
    shadow->recent[address / PAGE_BYTES % RECENT_PAGES] =
        (struct recent_page){address | (PAGE_BYTES - 1), *page};
    return *page;
}

void word_grow(struct word *word)
{
    struct mark *marks = g_new(struct mark, word->count + word->count / 2 + 3);
    memcpy(marks, word_marks(word), word->count * sizeof *marks);
    if (word->capacity)
        g_free(word->far);
    word->far = marks;
    word->capacity = word->count + word->count / 2 + 3;
}

struct sweep {
    struct shadow *shadow;
    uint64_t first, last;
    mark_visitor *visit;
    void *context;
};

static void forget_bytes(const struct sweep *sweep, struct word *word, uint64_t address, unsigned bytes)
{
    struct mark *marks = word_marks(word);
    for (uint32_t i = word->count; i-- > 0;) {
        struct mark part = marks[i];
        part.bytes &= bytes;
        if (!part.bytes)
            continue;
        bool is_access = part.kind <= MARK_WRITE;
        if (is_access && sweep->visit)
            sweep->visit(sweep->context, address, part);
        marks[i].bytes &= ~bytes;
        if (marks[i].bytes)
            continue;
        if (!is_access)
            sweep->shadow->drop(sweep->shadow->context, address, part);
        marks[i] = marks[--word->count];
    }
    if (word->count == 0) {
        g_free(word->capacity ? word->far : NULL);
        *word = (struct word){0};
    }
}

static void forget_in_page(const struct sweep *sweep, uint64_t number, uint64_t place)
{
    struct page *page = place ? sweep->shadow->pages->pdata[place - 1] : NULL;
    uint64_t first = MAX(sweep->first, number * PAGE_BYTES);
    uint64_t last = MIN(sweep->last, number * PAGE_BYTES + (PAGE_BYTES - 1));
    if (!page || first > last)
        return;
    for (size_t i = word_index(first); i <= word_index(last); i++) {
        uint64_t address = number * PAGE_BYTES + i * WORD_BYTES, from = MAX(address, first);
        page->summaries[i] = 0;
        if (page->words[i].count)
            forget_bytes(sweep, &page->words[i], address, word_bytes(from, last - from + 1));
    }
    if (last - first == PAGE_BYTES - 1) {
        g_ptr_array_add(sweep->shadow->spare, g_steal_pointer(&sweep->shadow->pages->pdata[place - 1]));
        sweep->shadow->recent[number % RECENT_PAGES].last_address = 0;
    }
}

void shadow_forget(struct shadow *shadow, uint64_t address, uint64_t size, mark_visitor *visit, void *context)
{
    if (size == 0 || !shadow->pages)
        return;
    struct sweep sweep = {shadow, address, address + MIN(size - 1, UINT64_MAX - address), visit, context};
    if (size / PAGE_BYTES > shadow->numbers.capacity / 4) {
        for (size_t i = 0; i < shadow->numbers.capacity; i++)
            forget_in_page(&sweep, shadow->numbers.entries[i].key, shadow->numbers.entries[i].value);
        return;
    }
    for (uint64_t number = sweep.first / PAGE_BYTES; number <= sweep.last / PAGE_BYTES; number++)
        forget_in_page(&sweep, number, map64_get(&shadow->numbers, number));
}

void shadow_clear(struct shadow *shadow)
{
    struct sweep sweep = {.shadow = shadow, .last = UINT64_MAX};
    for (size_t i = 0; i < shadow->numbers.capacity; i++)
        forget_in_page(&sweep, shadow->numbers.entries[i].key, shadow->numbers.entries[i].value);
    map64_clear(&shadow->numbers);
    g_clear_pointer(&shadow->pages, g_ptr_array_unref);
    g_clear_pointer(&shadow->spare, g_ptr_array_unref);
    g_clear_pointer(&shadow->slabs, g_ptr_array_unref);
}

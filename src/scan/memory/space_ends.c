#include "scan/memory/space_ends.h"

#include "objects/image_end.h"

enum { FEW_IMAGES = 8 };

void space_ends_clear(struct space_ends *ends)
{
    map64_clear(&ends->running);
    buffer_free(&ends->ended);
}

static void search(struct space_ends *ends, const struct trace *trace, uint64_t now_ns)
{
    enum { UNUSED = 1, USED };
    struct map64 left = {0}, spaces = {0};
    for (size_t i = 0; i < ends->running.capacity; i++) {
        struct map64_entry entry = ends->running.entries[i];
        if (!entry.value)
            continue;
        bool runs = !image_has_ended(trace, (uint32_t)entry.key, now_ns);
        uint64_t *state = map64_at(&spaces, entry.value - 1);
        *state = MAX(*state, runs ? USED : UNUSED);
        if (runs)
            *map64_at(&left, entry.key) = entry.value;
    }
    for (size_t i = 0; i < spaces.capacity; i++) {
        if (spaces.entries[i].value == UNUSED)
            buffer_put(&ends->ended, &(uint32_t){(uint32_t)spaces.entries[i].key}, sizeof(uint32_t));
    }
    map64_clear(&spaces);
    map64_clear(&ends->running);
    ends->running = left;
    ends->left_count = left.count;
}

void space_ends_add(struct space_ends *ends, const struct trace *trace, uint32_t image, uint32_t space,
                    uint64_t now_ns)
{
    uint64_t *known = map64_at(&ends->running, image);
    if (*known)
        return;
    *known = (uint64_t)space + 1;
    if (ends->running.count > ends->left_count + ends->left_count / 4 + FEW_IMAGES)
        search(ends, trace, now_ns);
}

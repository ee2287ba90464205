#include "scan/memory/space_ends.h"

enum {
    SLACK_NS = 100000000, /* Far more than the times of two threads can be out of order. */
    FEW_IMAGES = 8,
};

void endings_clear(struct endings *endings)
{
    map64_clear(&endings->running);
    buffer_free(&endings->ended);
}

bool image_has_ended(const struct trace *trace, uint32_t image, uint64_t now_ns)
{
    const struct trace_info *info = trace_info(trace);
    for (size_t i = info->images[image].thread_count; i-- > 0;) {
        const struct thread *thread = &info->threads[info->images[image].threads[i]];
        uint64_t last_ns = thread->chunk_count ? thread->chunks[thread->chunk_count - 1].end_ns : 0;
        if (!thread->ended || MAX(last_ns, trace_time_ns(trace, thread->end_ticks)) + SLACK_NS > now_ns)
            return false;
    }
    return true;
}

static void search(struct endings *endings, const struct trace *trace, uint64_t now_ns)
{
    enum { UNUSED = 1, USED };
    struct map64 left = {0}, spaces = {0};
    for (size_t i = 0; i < endings->running.capacity; i++) {
        struct map64_entry entry = endings->running.entries[i];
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
            buffer_put(&endings->ended, &(uint32_t){(uint32_t)spaces.entries[i].key}, sizeof(uint32_t));
    }
    map64_clear(&spaces);
    map64_clear(&endings->running);
    endings->running = left;
    endings->left_count = left.count;
}

void endings_add(struct endings *endings, const struct trace *trace, uint32_t image, uint32_t space,
                 uint64_t now_ns)
{
    uint64_t *known = map64_at(&endings->running, image);
    if (*known)
        return;
    *known = (uint64_t)space + 1;
    if (endings->running.count > endings->left_count + endings->left_count / 4 + FEW_IMAGES)
        search(endings, trace, now_ns);
}

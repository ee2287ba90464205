/* scheduler.c: cursors wait in a heap by time. Atomic instructions need more care: each took effect somewhere
 * between its two stamps, so those that overlap are put in order by their values: each follows the one that
 * wrote what it read.
 *
 *     A  stamps 10-50, read 1, wrote 2      The word holds 0 at 10, so A is put off until 50.
 *     B  stamps 20-60, read 0, wrote 1      It looks like an acquire, and is dated 60. It runs at 50, before
 * A.
 */
#include "scan/scheduler.h"

static struct thread_cursor **cursors_of(const struct buffer *list, size_t *count)
{
    *count = list->size / sizeof(struct thread_cursor *);
    return (struct thread_cursor **)list->bytes;
}

void scheduler_free(struct scheduler *scheduler)
{
    buffer_free(&scheduler->heap);
    buffer_free(&scheduler->at_atomics);
}

static bool precedes(const struct thread_cursor *a, const struct thread_cursor *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->thread < b->thread;
}

static void put(struct thread_cursor **heap, size_t place, struct thread_cursor *cursor)
{
    heap[place] = cursor;
    cursor->heap_place = place;
}

static void settle(struct scheduler *scheduler, size_t place, struct thread_cursor *cursor)
{
    size_t count;
    struct thread_cursor **heap = cursors_of(&scheduler->heap, &count);
    for (; place > 0 && precedes(cursor, heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(heap, place, heap[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], cursor))
            break;
        put(heap, place, heap[child]);
    }
    put(heap, place, cursor);
}

void scheduler_add(struct scheduler *scheduler, struct thread_cursor *cursor)
{
    buffer_put(&scheduler->heap, (const void *)&cursor, sizeof(struct thread_cursor *));
    settle(scheduler, scheduler->heap.size / sizeof(struct thread_cursor *) - 1, cursor);
}

void scheduler_remove(struct scheduler *scheduler, struct thread_cursor *cursor)
{
    size_t count;
    scheduler->heap.size -= sizeof(struct thread_cursor *);
    struct thread_cursor **heap = cursors_of(&scheduler->heap, &count);
    if (cursor->heap_place < count)
        settle(scheduler, cursor->heap_place, heap[count]);
}

void scheduler_wait(struct scheduler *scheduler, struct thread_cursor *cursor)
{
    settle(scheduler, cursor->heap_place, cursor);
    if (cursor->atomic)
        buffer_put(&scheduler->at_atomics, (const void *)&cursor, sizeof(struct thread_cursor *));
}

struct thread_cursor *scheduler_earliest(const struct scheduler *scheduler)
{
    return scheduler->heap.size ? *(struct thread_cursor **)scheduler->heap.bytes : NULL;
}

static struct known_word *word_of(struct scheduler *scheduler, const struct thread_cursor *cursor)
{
    return &scheduler->words[(cursor->atomic->address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % KNOWN_WORDS];
}

static bool reads_the_known_value(struct scheduler *scheduler, const struct thread_cursor *cursor)
{
    const struct known_word *word = word_of(scheduler, cursor);
    return word->address == cursor->atomic->address && word->space == cursor->space &&
           word->value == cursor->atomic->read;
}

/* Searches the waiting cursors from `first` on for an atomic instruction that can have written what `reader`
 * read. Returns the place of the one that ends first, or their count. Processes may share a word, and a
 * needless choice does no harm. */
static size_t find_writer(const struct scheduler *scheduler, size_t first, const struct atomic_use *reader,
                          uint64_t now_ns)
{
    size_t count;
    struct thread_cursor **waiting = cursors_of(&scheduler->at_atomics, &count);
    size_t found = count;
    for (size_t i = first; i < count; i++) {
        const struct atomic_use *use = waiting[i]->atomic;
        if (use->address == reader->address && use->written == reader->read && use->written != use->read &&
            use->before_ns <= now_ns && (found == count || use->after_ns < waiting[found]->atomic->after_ns))
            found = i;
    }
    return found;
}

static void swap(struct thread_cursor **list, size_t a, size_t b)
{
    struct thread_cursor *held = list[a];
    list[a] = list[b];
    list[b] = held;
}

/* Follows the chain of writers back, and takes the one at its start off the list. NULL to put `cursor` off.
 */
static struct thread_cursor *choose_atomic(struct scheduler *scheduler, struct thread_cursor *cursor)
{
    size_t count, place = 0, chain = 0;
    struct thread_cursor **waiting = cursors_of(&scheduler->at_atomics, &count);
    bool can_wait = cursor->time_ns < cursor->atomic->after_ns && cursor->atomic->has_values;
    if (can_wait && !reads_the_known_value(scheduler, cursor))
        return NULL;
    while (waiting[place] != cursor)
        place++;
    for (; place < count; chain++) {
        swap(waiting, chain, place);
        const struct atomic_use *use = waiting[chain]->atomic;
        bool is_first = !use->has_values || reads_the_known_value(scheduler, waiting[chain]);
        place = is_first ? count : find_writer(scheduler, chain + 1, use, cursor->time_ns);
    }
    struct thread_cursor *chosen = waiting[chain - 1];
    waiting[chain - 1] = waiting[count - 1];
    scheduler->at_atomics.size -= sizeof(struct thread_cursor *);
    const struct atomic_use *use = chosen->atomic;
    *word_of(scheduler, chosen) =
        (struct known_word){use->has_values ? use->address : 0, use->written, chosen->space};
    return chosen;
}

struct thread_cursor *scheduler_start(struct scheduler *scheduler, uint64_t until_ns)
{
    size_t count;
    struct thread_cursor **heap = cursors_of(&scheduler->heap, &count);
    struct thread_cursor *earliest = heap[0],
                         *chosen = earliest->atomic ? choose_atomic(scheduler, earliest) : earliest;
    if (!chosen) {
        earliest->time_ns = earliest->atomic->after_ns;
        settle(scheduler, 0, earliest);
        return NULL;
    }
    for (size_t i = 1; i < MIN(count, 3); i++)
        until_ns = MIN(until_ns, scheduler_limit(chosen->thread, heap[i]->time_ns, heap[i]->thread));
    thread_cursor_start_slice(chosen, chosen == earliest ? until_ns : 0);
    return chosen;
}

/* scheduler.c: a heap by time, but for atomic instructions. One of those took effect somewhere between its
 * two stamps, so those that overlap are put in order by their values: each follows the one that wrote what it
 * read.
 *
 *     A  stamps 10-50, read 1, wrote 2      The word holds 0 at 10, so A is put off until 50.
 *     B  stamps 20-60, read 0, wrote 1      It looks like an acquire, and is dated 60. At 50 A calls for it.
 */
#include "scan/scheduler.h"

static struct strand **strands_of(const struct buffer *list, size_t *count)
{
    *count = list->size / sizeof(struct strand *);
    return (struct strand **)list->bytes;
}

void turns_free(struct turns *turns)
{
    buffer_free(&turns->heap);
    buffer_free(&turns->at_atomics);
}

static bool precedes(const struct strand *a, const struct strand *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->thread < b->thread;
}

static void put(struct strand **heap, size_t place, struct strand *strand)
{
    heap[place] = strand;
    strand->heap_place = place;
}

static void settle(struct turns *turns, size_t place, struct strand *strand)
{
    size_t count;
    struct strand **heap = strands_of(&turns->heap, &count);
    for (; place > 0 && precedes(strand, heap[(place - 1) / 2]); place = (place - 1) / 2)
        put(heap, place, heap[(place - 1) / 2]);
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], strand))
            break;
        put(heap, place, heap[child]);
    }
    put(heap, place, strand);
}

void turns_add(struct turns *turns, struct strand *strand)
{
    buffer_put(&turns->heap, (const void *)&strand, sizeof(struct strand *));
    settle(turns, turns->heap.size / sizeof(struct strand *) - 1, strand);
}

void turns_remove(struct turns *turns, struct strand *strand)
{
    size_t count;
    turns->heap.size -= sizeof(struct strand *);
    struct strand **heap = strands_of(&turns->heap, &count);
    if (strand->heap_place < count)
        settle(turns, strand->heap_place, heap[count]);
}

void turns_wait(struct turns *turns, struct strand *strand)
{
    settle(turns, strand->heap_place, strand);
    if (strand->atomic)
        buffer_put(&turns->at_atomics, (const void *)&strand, sizeof(struct strand *));
}

struct strand *turns_earliest(const struct turns *turns)
{
    return turns->heap.size ? *(struct strand **)turns->heap.bytes : NULL;
}

static struct known_word *word_of(struct turns *turns, const struct strand *strand)
{
    return &turns->words[(strand->atomic->address * UINT64_C(0x9e3779b97f4a7c15) >> 32) % KNOWN_WORDS];
}

static bool reads_the_known_value(struct turns *turns, const struct strand *strand)
{
    const struct known_word *word = word_of(turns, strand);
    return word->address == strand->atomic->address && word->space == strand->space &&
           word->value == strand->atomic->read;
}

/* Of the waiting ones from `first` on, the place of the earliest to end that can have written what `reader`
 * read; or their count. Processes may share a word, and a needless choice does no harm. */
static size_t find_writer(const struct turns *turns, size_t first, const struct atomic_use *reader,
                          uint64_t now_ns)
{
    size_t count;
    struct strand **waiting = strands_of(&turns->at_atomics, &count);
    size_t found = count;
    for (size_t i = first; i < count; i++) {
        const struct atomic_use *use = waiting[i]->atomic;
        if (use->address == reader->address && use->written == reader->read && use->written != use->read &&
            use->before_ns <= now_ns && (found == count || use->after_ns < waiting[found]->atomic->after_ns))
            found = i;
    }
    return found;
}

static void swap(struct strand **list, size_t a, size_t b)
{
    struct strand *held = list[a];
    list[a] = list[b];
    list[b] = held;
}

/* Follows the chain of writers back, and takes the one at its start off the list. NULL to put `strand` off.
 */
static struct strand *choose_atomic(struct turns *turns, struct strand *strand)
{
    size_t count, place = 0, chain = 0;
    struct strand **waiting = strands_of(&turns->at_atomics, &count);
    bool can_wait = strand->time_ns < strand->atomic->after_ns && strand->atomic->has_values;
    if (can_wait && !reads_the_known_value(turns, strand))
        return NULL;
    while (waiting[place] != strand)
        place++;
    for (; place < count; chain++) {
        swap(waiting, chain, place);
        const struct atomic_use *use = waiting[chain]->atomic;
        bool is_first = !use->has_values || reads_the_known_value(turns, waiting[chain]);
        place = is_first ? count : find_writer(turns, chain + 1, use, strand->time_ns);
    }
    struct strand *chosen = waiting[chain - 1];
    waiting[chain - 1] = waiting[count - 1];
    turns->at_atomics.size -= sizeof(struct strand *);
    const struct atomic_use *use = chosen->atomic;
    *word_of(turns, chosen) =
        (struct known_word){use->has_values ? use->address : 0, use->written, chosen->space};
    return chosen;
}

struct strand *turns_start(struct turns *turns, uint64_t until_ns)
{
    size_t count;
    struct strand **heap = strands_of(&turns->heap, &count);
    struct strand *earliest = heap[0], *chosen = earliest->atomic ? choose_atomic(turns, earliest) : earliest;
    if (!chosen) {
        earliest->time_ns = earliest->atomic->after_ns;
        settle(turns, 0, earliest);
        return NULL;
    }
    for (size_t i = 1; i < MIN(count, 3); i++)
        until_ns = MIN(until_ns, turns_limit(chosen->thread, heap[i]->time_ns, heap[i]->thread));
    strand_start_turn(chosen, chosen == earliest ? until_ns : 0);
    return chosen;
}

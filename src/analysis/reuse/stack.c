#include "analysis/reuse/stack.h"

#include "base/cpu.h"

enum { WORD_BITS = 64, LEAST_STAMPS = 1 << 16, STAMPS_A_LINE = 16 };

void lru_stack_clear(struct lru_stack *stack)
{
    map64_clear(&stack->lines);
    g_free(stack->bits);
    g_free(stack->tree);
    g_free(stack->retired_above);
    g_clear_pointer(&stack->holes, g_sequence_free);
    *stack = (struct lru_stack){0};
}

HOT_BODY uint64_t ones(uint64_t word)
{
    return (uint64_t)__builtin_popcountll(word);
}

/* Words are appended, so a node is its word and the nodes below it. */
HOT_BODY void close_word(struct lru_stack *stack)
{
    uint64_t count = ones(stack->bits[stack->closed_words]), node = ++stack->closed_words;
    stack->closed_count += count;
    for (uint64_t span = 1; span < (node & -node); span *= 2)
        count += stack->tree[node - span];
    stack->tree[node] = count;
}

/* `before` has the number of stamps in the words before each. */
HOT_BODY uint64_t rank_of(const struct lru_stack *stack, const uint64_t *before, uint64_t stamp)
{
    uint64_t word = stamp / WORD_BITS;
    return before[word] + ones(stack->bits[word] << (WORD_BITS - 1 - stamp % WORD_BITS));
}

static void renumber_holes(struct lru_stack *stack, const uint64_t *before)
{
    for (GSequenceIter *hole = g_sequence_get_begin_iter(stack->holes); !g_sequence_iter_is_end(hole);
         hole = g_sequence_iter_next(hole)) {
        stack->highest_hole = rank_of(stack, before, GPOINTER_TO_SIZE(g_sequence_get(hole)));
        g_sequence_set(hole, GSIZE_TO_POINTER(stack->highest_hole));
    }
}

static uint64_t retired_above(const struct lru_stack *stack, uint64_t stamp)
{
    return stamp < stack->retired_limit ? stack->retired_above[stamp] : 0;
}

/* `count` stamps are in use. `retiring` has the stamps that have just been given up for good, or is NULL. */
static void renumber_retired(struct lru_stack *stack, uint64_t count, const uint64_t *retiring)
{
    uint64_t *above = g_new(uint64_t, count + 1), rank = count, retired = 0;
    for (uint64_t word = stack->stamp_limit / WORD_BITS; word-- > 0;) {
        uint64_t left = stack->bits[word] | (retiring ? retiring[word] : 0);
        for (unsigned bit; left; left ^= UINT64_C(1) << bit) {
            bit = WORD_BITS - 1 - (unsigned)__builtin_clzll(left);
            if (stack->bits[word] >> bit & 1)
                above[rank--] = retired + retired_above(stack, word * WORD_BITS + bit);
            else
                retired++;
        }
    }
    g_free(stack->retired_above);
    stack->retired_above = above;
    stack->retired_limit = count + 1;
}

/* The stamps in use become 1, 2, 3 and so on. */
HOT_BODY void renumber(struct lru_stack *stack, const uint64_t *retiring)
{
    uint64_t *before = stack->tree, count = 0;
    for (uint64_t word = 0; word < stack->stamp_limit / WORD_BITS; count += ones(stack->bits[word++]))
        before[word] = count;
    for (size_t i = 0; i < stack->lines.capacity; i++) {
        uint64_t *entry = &stack->lines.entries[i].value, stamp = *entry & STAMP_MASK;
        if (stamp && stamp != STAMP_REMOVED)
            *entry += rank_of(stack, before, stamp) - stamp;
    }
    if (stack->holes)
        renumber_holes(stack, before);
    if (retiring || stack->retired_limit)
        renumber_retired(stack, count, retiring);
    g_free(stack->bits);
    g_free(stack->tree);
    uint64_t words = MAX(MAX(count, stack->lines.count) * STAMPS_A_LINE, LEAST_STAMPS) / WORD_BITS;
    stack->bits = g_new0(uint64_t, words + STACK_OPEN_WORDS);
    stack->tree = g_new0(uint64_t, words + 1);
    stack->next_stamp = count + 1;
    stack->stamp_limit = words * WORD_BITS;
    stack->closed_words = stack->closed_count = 0;
    for (uint64_t stamp = 1; stamp <= count; stamp++)
        stack->bits[stamp / WORD_BITS] |= UINT64_C(1) << stamp % WORD_BITS;
    while (stack->closed_words + STACK_OPEN_WORDS <= stack->next_stamp / WORD_BITS)
        close_word(stack);
}

HOT_BODY uint64_t count_later(const struct lru_stack *stack, uint64_t stamp)
{
    uint64_t word = stamp / WORD_BITS, later = ones(stack->bits[word] >> stamp % WORD_BITS) - 1;
    if (word >= stack->closed_words) {
        for (uint64_t i = 1; i < STACK_OPEN_WORDS; i++)
            later += ones(stack->bits[word + i]);
        return later;
    }
    later += stack->stamp_count - stack->closed_count;
    /* The two sums share their higher nodes, so near words take few steps. */
    uint64_t high = stack->closed_words, low = word + 1;
    for (; high > low; high &= high - 1)
        later += stack->tree[high];
    for (; low > high; low &= low - 1)
        later -= stack->tree[low];
    return later;
}

HOT_BODY void give_up(struct lru_stack *stack, uint64_t stamp)
{
    uint64_t word = stamp / WORD_BITS;
    stack->bits[word] ^= UINT64_C(1) << stamp % WORD_BITS;
    if (word >= stack->closed_words)
        return;
    stack->closed_count--;
    for (uint64_t node = word + 1; node <= stack->closed_words; node += node & -node)
        stack->tree[node]--;
}

static int compare_stamps(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return (GPOINTER_TO_SIZE(a) > GPOINTER_TO_SIZE(b)) - (GPOINTER_TO_SIZE(a) < GPOINTER_TO_SIZE(b));
}

static void add_hole(struct lru_stack *stack, uint64_t stamp)
{
    stack->holes = stack->holes ? stack->holes : g_sequence_new(NULL);
    g_sequence_insert_sorted(stack->holes, GSIZE_TO_POINTER(stamp), compare_stamps, NULL);
    stack->highest_hole = MAX(stack->highest_hole, stamp);
}

/* A line with that stamp, or with none, fills the highest hole. Returns the hole's stamp. */
static uint64_t fill_hole(struct lru_stack *stack, uint64_t stamp)
{
    uint64_t hole = stack->highest_hole;
    if (stamp)
        add_hole(stack, stamp);
    GSequenceIter *end = g_sequence_get_end_iter(stack->holes);
    g_sequence_remove(g_sequence_iter_prev(end));
    stack->highest_hole =
        g_sequence_iter_is_begin(end) ? 0 : GPOINTER_TO_SIZE(g_sequence_get(g_sequence_iter_prev(end)));
    return hole;
}

HOT_BODY void use_body(struct lru_stack *stack, uint64_t *entry, uint64_t *depth)
{
    if (stack->next_stamp == stack->stamp_limit)
        renumber(stack, NULL);
    uint64_t old = (*entry & STAMP_MASK) == STAMP_REMOVED ? 0 : *entry & STAMP_MASK;
    *depth = old ? count_later(stack, old) + retired_above(stack, old) : DEPTH_NEW;
    if (G_UNLIKELY(stack->highest_hole > old))
        old = fill_hole(stack, old);
    if (old)
        give_up(stack, old);
    else
        stack->stamp_count++;
    uint64_t stamp = stack->next_stamp++;
    stack->bits[stamp / WORD_BITS] |= UINT64_C(1) << stamp % WORD_BITS;
    *entry = (*entry & ~STAMP_MASK) | stamp;
    if (stack->closed_words + STACK_OPEN_WORDS <= stack->next_stamp / WORD_BITS)
        close_word(stack);
}
HOT_FUNCTION(use, (struct lru_stack * stack, uint64_t *entry, uint64_t *depth), (stack, entry, depth))

uint64_t lru_stack_use(struct lru_stack *stack, uint64_t line, uint64_t **entry)
{
    uint64_t depth = 0;
    *entry = map64_at(&stack->lines, line);
    bool is_on_top = **entry && (**entry & STAMP_MASK) + 1 == stack->next_stamp &&
                     !retired_above(stack, stack->next_stamp - 1);
    if (!is_on_top)
        use(stack, *entry, &depth);
    return depth;
}

void lru_stack_remove(struct lru_stack *stack, uint64_t line, uint64_t **entry)
{
    if (!entry && !map64_get(&stack->lines, line))
        return;
    uint64_t *own = map64_at(&stack->lines, line), stamp = *own & STAMP_MASK;
    if (stamp && stamp != STAMP_REMOVED)
        add_hole(stack, stamp);
    *own |= STAMP_REMOVED;
    if (entry)
        *entry = own;
}

void lru_stack_retire(struct lru_stack *stack, line_test *is_gone, const void *context)
{
    g_autofree uint64_t *retiring = g_new0(uint64_t, stack->stamp_limit / WORD_BITS + 1);
    for (size_t i = 0; i < stack->lines.capacity; i++) {
        const struct map64_entry *entry = &stack->lines.entries[i];
        for (; entry->value && is_gone(context, entry->key); map64_remove(&stack->lines, entry->key)) {
            uint64_t stamp = entry->value & STAMP_MASK, bit = UINT64_C(1) << stamp % WORD_BITS;
            if (stamp == STAMP_REMOVED)
                continue;
            retiring[stamp / WORD_BITS] |= bit;
            stack->bits[stamp / WORD_BITS] ^= bit;
            stack->stamp_count--;
        }
    }
    renumber(stack, retiring);
}

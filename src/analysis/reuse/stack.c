#include "analysis/reuse/stack.h"

#include "trace/cpu.h"

enum { WORD_BITS = 64, LEAST_STAMPS = 1 << 16, STAMPS_A_LINE = 16 };

void lru_stack_clear(struct lru_stack *stack)
{
    map64_clear(&stack->lines);
    g_free(stack->bits);
    g_free(stack->tree);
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

/* The stamps in use become 1, 2, 3 and so on. */
HOT_BODY void renumber(struct lru_stack *stack)
{
    uint64_t *before = stack->tree, count = 0;
    for (uint64_t word = 0; word < stack->stamp_limit / WORD_BITS; count += ones(stack->bits[word++]))
        before[word] = count;
    for (size_t i = 0; i < stack->lines.capacity; i++) {
        uint64_t *entry = &stack->lines.entries[i].value, stamp = *entry & STAMP_MASK,
                 word = stamp / WORD_BITS;
        if (stamp)
            *entry += before[word] + ones(stack->bits[word] << (WORD_BITS - 1 - stamp % WORD_BITS)) - stamp;
    }
    g_free(stack->bits);
    g_free(stack->tree);
    uint64_t words = MAX(count * STAMPS_A_LINE, LEAST_STAMPS) / WORD_BITS;
    *stack = (struct lru_stack){stack->lines, g_new0(uint64_t, words + STACK_OPEN_WORDS),
                                g_new0(uint64_t, words + 1), count + 1, .stamp_limit = words * WORD_BITS};
    for (uint64_t stamp = 1; stamp <= count; stamp++)
        stack->bits[stamp / WORD_BITS] |= UINT64_C(1) << stamp % WORD_BITS;
    while (stack->closed_words + STACK_OPEN_WORDS <= stack->next_stamp / WORD_BITS)
        close_word(stack);
}

/* Returns the number of later stamps. */
HOT_BODY uint64_t give_up(struct lru_stack *stack, uint64_t stamp)
{
    uint64_t word = stamp / WORD_BITS;
    stack->bits[word] ^= UINT64_C(1) << stamp % WORD_BITS;
    uint64_t later = ones(stack->bits[word] >> stamp % WORD_BITS);
    if (word >= stack->closed_words) {
        for (uint64_t i = 1; i < STACK_OPEN_WORDS; i++)
            later += ones(stack->bits[word + i]);
        return later;
    }
    later += stack->lines.count - stack->closed_count--;
    for (uint64_t node = word + 1; node <= stack->closed_words; node += node & -node)
        stack->tree[node]--;
    /* The two sums share their higher nodes, so near words take few steps. */
    uint64_t high = stack->closed_words, low = word + 1;
    for (; high > low; high &= high - 1)
        later += stack->tree[high];
    for (; low > high; low &= low - 1)
        later -= stack->tree[low];
    return later;
}

HOT_BODY void use_body(struct lru_stack *stack, uint64_t *entry, uint64_t *depth)
{
    if (stack->next_stamp == stack->stamp_limit)
        renumber(stack);
    *depth = *entry ? give_up(stack, *entry & STAMP_MASK) : DEPTH_NEW;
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
    bool is_on_top = **entry && (**entry & STAMP_MASK) + 1 == stack->next_stamp;
    if (!is_on_top)
        use(stack, *entry, &depth);
    return depth;
}

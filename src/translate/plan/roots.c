#include "translate/plan/roots.h"

enum { MAX_ROOTS = 64, MAX_FREE_AT_ONCE = 3 };

/* Sets of roots are bit masks. A root gets its bit when it is first read. */
struct search {
    uint64_t sources[16]; /* What each register follows from, unless it is `opaque`. */
    uint16_t opaque;      /* Registers that are roots with no bit yet. */
    uint16_t lasting;     /* Opaque registers that the loop will carry round. */
    uint64_t logged, free;
    unsigned root_count, instruction;
    struct {
        uint8_t instruction, number;
    } first_read[MAX_ROOTS];
    uint16_t *early;
};

static void make_opaque(struct search *search, uint16_t registers)
{
    registers &= ~register_bit(REGISTER_RSP);
    search->opaque |= registers;
    search->lasting &= ~registers;
}

static uint64_t sources_of(struct search *search, uint8_t number)
{
    uint16_t bit = register_bit(number);
    if (!bit || number == REGISTER_RSP)
        return 0;
    if (search->opaque & bit) {
        unsigned root = search->root_count++;
        search->first_read[root].instruction = (uint8_t)search->instruction;
        search->first_read[root].number = number;
        search->sources[number] = UINT64_C(1) << root;
        search->free |= search->lasting & bit ? UINT64_C(1) << root : 0;
        search->opaque &= ~bit;
    }
    return search->sources[number];
}

static unsigned cost_of(const struct search *search, uint64_t roots)
{
    roots &= ~search->logged;
    return __builtin_popcountll(roots & ~search->free) +
           (__builtin_popcountll(roots & search->free) > MAX_FREE_AT_ONCE ? 2 : 0);
}

static void demand(struct search *search, uint8_t number)
{
    if (cost_of(search, sources_of(search, number)) > 1)
        make_opaque(search, register_bit(number));
    uint64_t roots = sources_of(search, number) & ~search->logged;
    search->logged |= roots;
    for (; roots; roots &= roots - 1) {
        unsigned root = __builtin_ctzll(roots);
        if (search->first_read[root].instruction != search->instruction)
            search->early[search->first_read[root].instruction] |=
                register_bit(search->first_read[root].number);
    }
}

/* The result has fewer bits that vary than its operand, so it compresses better. */
static bool discards_bits(const struct decoded_instruction *instruction)
{
    const struct op *last = &instruction->effect[instruction->effect_count - 1];
    return last->code == OP_AND || last->code == OP_SHIFT_RIGHT ||
           (last->code == OP_SIGN_EXTEND && last->size < 4);
}

static void follow(struct search *search, const struct decoded_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        if (instruction->memory[i].kinds) {
            demand(search, instruction->memory[i].base);
            demand(search, instruction->memory[i].index);
        }
    }
    const struct op *effect = &instruction->effect[0];
    uint64_t roots = 0;
    if (instruction->effect_count)
        roots = sources_of(search, effect->base) | sources_of(search, effect->index);
    make_opaque(search, instruction->written);
    if (instruction->effect_count && !(discards_bits(instruction) && cost_of(search, roots) > 0)) {
        search->sources[effect->target] = roots;
        search->opaque &= ~register_bit(effect->target);
    }
}

/* The registers whose value at the end follows from the entry values of such registers alone. */
static uint16_t carried_round(const struct decoded_instruction *instructions, unsigned count)
{
    uint16_t carried = UINT16_MAX;
    for (uint16_t before = 0; carried != before;) {
        uint16_t known = before = carried;
        for (const struct decoded_instruction *instruction = instructions; instruction < instructions + count;
             instruction++) {
            const struct op *effect = &instruction->effect[0];
            bool replayed = instruction->effect_count &&
                            !((register_bit(effect->base) | register_bit(effect->index)) & ~known);
            known = replayed ? known | instruction->written : known & ~instruction->written;
        }
        carried &= known;
    }
    return carried;
}

void roots_choose(const struct decoded_instruction *instructions, unsigned count, uint16_t assumed,
                  bool is_loop, uint16_t *early)
{
    enum { MOST_NEW_ROOTS = 10 }; /* In one instruction. */
    struct search search = {.opaque = (uint16_t)~assumed,
                            .lasting = is_loop ? carried_round(instructions, count) : 0,
                            .early = early};
    for (unsigned i = 0; i < count; i++)
        early[i] = 0;
    for (; search.instruction < count && search.root_count + MOST_NEW_ROOTS <= MAX_ROOTS;
         search.instruction++)
        follow(&search, &instructions[search.instruction]);
}

/* Thinned moves, held against all of them on seeded random walks that also leave frames without returning. */
#include "scan/chunks/thin_moves.h"
#include "stacks/call_stack.h"
#include "unit.h"

enum { MOVES = 4000, TOP_SP = 1 << 20, STEP_BYTES = 16, AT_ONCE = 100 };

static void walk(GRand *random, struct move *moves)
{
    uint64_t slots[MOVES + 1] = {TOP_SP};
    for (uint32_t i = 0, depth = 0; i < MOVES; i++) {
        int dice = g_rand_int_range(random, 0, 100);
        uint64_t sp = slots[depth] - STEP_BYTES * (uint64_t)g_rand_int_range(random, 1, 3);
        enum move_kind kind = dice < 42            ? MOVE_CALL
                              : dice < 84 && depth ? MOVE_RETURN
                              : dice < 96          ? MOVE_JUMP
                                                   : MOVE_PAUSE;
        if (kind == MOVE_CALL)
            slots[++depth] = sp;
        else if (kind == MOVE_RETURN)
            sp = slots[depth--] + RETURN_ADDRESS_BYTES;
        if (depth && g_rand_int_range(random, 0, 40) == 0)
            depth--;
        moves[i] = (struct move){.sp = sp, .order = i * MOVE_KINDS + kind};
    }
}

/* The stack and the latest return at each pause. The caller frees it. */
static char *follow(const struct move *moves, size_t count)
{
    GString *text = g_string_new(NULL);
    struct stack_pool *pool = stack_pool_new();
    struct call_stack stack;
    call_stack_init(&stack, pool, NULL);
    uint64_t returned_to = 0;
    for (const struct move *move = moves; move < moves + count; move++) {
        enum move_kind kind = move->order % MOVE_KINDS;
        if (kind == MOVE_CALL) {
            call_stack_call(&stack, move->sp, move->order, (struct code_address){0});
        } else if (kind == MOVE_PAUSE) {
            for (const struct stack_node *node = stack.top; node->depth; node = node->below)
                g_string_append_printf(text, "%u ", (unsigned)node->resume);
            g_string_append_printf(text, "after %u\n", (unsigned)returned_to);
        } else {
            if (kind == MOVE_RETURN && call_stack_expects_return(&stack, move->sp))
                returned_to = stack.top->resume;
            call_stack_unwind(&stack, move->sp);
        }
    }
    stack_pool_free(pool);
    return g_string_free(text, false);
}

TEST(stacks_at_events_stay_the_same)
{
    for (uint32_t seed = 0; seed < 50; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct move all[MOVES], thinned[MOVES];
        walk(random, all);
        size_t kept = 0;
        for (size_t done = 0; done < MOVES; done += AT_ONCE) {
            memcpy(thinned + kept, all + done, AT_ONCE * sizeof *all);
            kept = thin_moves(thinned, kept, kept + AT_ONCE);
        }
        g_autofree char *ours = follow(thinned, kept), *theirs = follow(all, MOVES);
        assert_string_equal(ours, theirs);
        assert_true(kept < MOVES * 3 / 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stacks_at_events_stay_the_same)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

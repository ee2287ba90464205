/* The stacks that threads have left, and the rule for an sp that resumes none. */
#include "arch/arch.h"
#include "stacks/call_stack_switch.h"
#include "unit.h"

enum { HOME = 0x7000000, AWAY = 0x100000, STACK_BYTES = 2048 };

TEST(loads_of_sp_are_told_by_their_bytes)
{
    static const struct {
        const char *code, *next;
        enum stack_load load;
    } cases[] = {
        {"\x48\x89\xec", "\x5d", STACK_LOAD_NONE},                    /* mov rsp, rbp */
        {"\x48\x8d\x65\xd8", "\x5b", STACK_LOAD_NONE},                /* lea rsp, [rbp-40] */
        {"\x48\x8d\x64\x24\x08", "\xc3", STACK_LOAD_NONE},            /* lea rsp, [rsp+8] */
        {"\x49\x89\xc4", "\xc3", STACK_LOAD_NONE},                    /* mov r12, rax */
        {"\x41\x5c", "\xc3", STACK_LOAD_NONE},                        /* pop r12 */
        {"\x48\x89\xc4", "\x48\x89\xc7", STACK_LOAD_COMPUTED},        /* mov rsp, rax; mov rdi, rax */
        {"\x48\x8b\x65\xf0", "\xe8", STACK_LOAD_COMPUTED},            /* mov rsp, [rbp-16]; call */
        {"\x4c\x89\xc4", "\x4c\x89\xcd", STACK_LOAD_JUMP},            /* mov rsp, r8; mov rbp, r9 */
        {"\x48\x89\xfc", "\x4c\x8b\x44\x24\x38", STACK_LOAD_CONTEXT}, /* mov rsp, rdi; mov r8, [rsp+56] */
        {"\x48\x89\xf4", "\x41\x5f", STACK_LOAD_CONTEXT},             /* mov rsp, rsi; pop r15 */
        {"\x48\x8b\x23", "\x90", STACK_LOAD_CONTEXT},                 /* mov rsp, [rbx] */
        {"\x48\x87\x27", "\x90", STACK_LOAD_CONTEXT},                 /* xchg [rdi], rsp */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        enum stack_load load = arch_x86_64.stack_load((const uint8_t *)cases[i].code, strlen(cases[i].code));
        load = arch_x86_64.refine_stack_load(load, (const uint8_t *)cases[i].next, strlen(cases[i].next));
        assert_int_equal(load, cases[i].load);
    }
}

struct thread {
    struct stack_pool *pool;
    struct call_stack stack;
    struct parked_stacks parked;
    uint64_t sp;
};

static void call(struct thread *thread, uint64_t frame_bytes, uint64_t pc)
{
    thread->sp -= frame_bytes + RETURN_ADDRESS_BYTES;
    call_stack_call(&thread->stack, thread->sp, pc + 1, (struct code_address){0, pc});
}

static bool load(struct thread *thread, enum stack_load how, uint64_t sp)
{
    struct stack_switch change = {how, thread->sp, sp, false};
    thread->sp = sp;
    return call_stack_switch(&thread->stack, &thread->parked, change);
}

static void start(struct thread *thread)
{
    *thread = (struct thread){.pool = stack_pool_new(), .sp = HOME};
    call_stack_init(&thread->stack, thread->pool, NULL);
    call(thread, 0, 1);
    call(thread, 1 << 16, 2);
}

static void finish(struct thread *thread)
{
    parked_calls_clear(&thread->parked, thread->pool);
    stack_pool_free(thread->pool);
}

static size_t count(const struct parked_stack *stack) // NOLINT(misc-no-recursion): the tree is balanced.
{
    return stack ? 1 + count(stack->children[0]) + count(stack->children[1]) : 0;
}

TEST(alloca_and_longjmp_stay_on_their_stack)
{
    struct thread thread;
    start(&thread);
    assert_false(load(&thread, STACK_LOAD_COMPUTED, thread.sp - (1 << 20)));
    call(&thread, 0, 3);
    assert_false(load(&thread, STACK_LOAD_JUMP, HOME - 4096));
    assert_true(load(&thread, STACK_LOAD_CONTEXT, HOME - 8192)); /* An array of the same frame. */
    finish(&thread);
}

TEST(many_stacks_keep_their_calls_when_they_move)
{
    enum { COUNT = 5000, FAR = COUNT * STACK_BYTES };
    struct thread thread;
    start(&thread);
    uint64_t home = thread.sp;
    for (uint64_t i = 0; i < COUNT; i++) {
        assert_true(load(&thread, STACK_LOAD_CONTEXT, AWAY + (i * 7 % COUNT + 1) * STACK_BYTES - 16));
        call(&thread, 64, 100 + i * 7 % COUNT);
        assert_true(load(&thread, STACK_LOAD_CONTEXT, home));
    }
    for (uint64_t low = AWAY; low < AWAY + FAR; low += (uint64_t)2 * STACK_BYTES)
        parked_calls_move(&thread.parked, thread.pool,
                          &(struct stack_move){low, low + STACK_BYTES, low + FAR, low + FAR + STACK_BYTES});
    for (uint64_t i = 0; i < COUNT; i++) {
        assert_true(load(&thread, STACK_LOAD_CONTEXT, AWAY + (i % 2 ? 0 : FAR) + (i + 1) * STACK_BYTES - 80));
        assert_int_equal(call_stack_frames(&thread.stack)->call.address, 100 + i);
        assert_int_equal(thread.stack.top->depth, 1);
    }
    finish(&thread);
}

TEST(short_coroutines_leave_nothing_behind)
{
    struct thread thread;
    start(&thread);
    uint64_t home = thread.sp;
    for (uint64_t i = 0; i < 100000; i++) {
        assert_true(load(&thread, STACK_LOAD_CONTEXT, AWAY - i % 3 * STACK_BYTES));
        assert_int_equal(thread.stack.top->depth, 0);
        call(&thread, 16 + i % 100 * 16, 5);
        assert_true(load(&thread, STACK_LOAD_CONTEXT, home));
        assert_int_equal(thread.stack.top->depth, 2);
    }
    assert_int_equal(count(thread.parked.root), 3);
    finish(&thread);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(loads_of_sp_are_told_by_their_bytes),
                                       cmocka_unit_test(alloca_and_longjmp_stay_on_their_stack),
                                       cmocka_unit_test(many_stacks_keep_their_calls_when_they_move),
                                       cmocka_unit_test(short_coroutines_leave_nothing_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

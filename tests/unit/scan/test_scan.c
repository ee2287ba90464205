/* Scans of seeded random runs, held against the plain row reader. */
#include "plain_rows.h"
#include "random_run.h"
#include "scan/scan.h"
#include "stacks/frame_table.h"
#include "trace/replay/fast_forward.h"
#include "unit.h"

enum { SEEDS = 12, THREADS = 3 };

static void make_run(struct random_run *run, uint32_t seed)
{
    random_run_make(run, &(struct run_shape){.seed = seed,
                                             .threads = THREADS,
                                             .blocks = 5 + seed * 7 % 40,
                                             .chunks = 9,
                                             .records = seed % 3 ? 150 : 2500,
                                             .has_windows = seed % 2});
}

/* Of struct row: the plain rows of that stretch of the thread. */
static GArray *read_plainly(struct trace *trace, uint32_t thread, uint64_t from, uint64_t end, bool fetches)
{
    GArray *list = g_array_new(false, false, sizeof(struct row));
    const struct trace_thread *owner = &trace_info(trace)->threads[thread];
    struct decoder *decoder = decoder_new(trace);
    for (size_t i = 0; i < owner->chunk_count; i++) {
        struct plain_rows rows;
        assert_true(decoder_load(decoder, &owner->chunks[i], DECODE_ACCESSES, NULL));
        plain_rows_start(&rows, decoder);
        for (const struct row *row; (row = plain_rows_next(&rows));) {
            if (row->instr >= from && row->instr < end && (row->kind == ACCESS_FETCH) == fetches)
                g_array_append_vals(list, row, 1);
        }
    }
    decoder_free(decoder);
    return list;
}

struct expectation {
    GArray *fetches, *accesses;
    guint next_fetch, next_access, next_event;
};

static const struct row *take(const GArray *rows, guint *next)
{
    g_assert(rows);
    assert_true(*next < rows->len);
    return &g_array_index(rows, struct row, (*next)++);
}

static void check_window(const struct trace_thread *thread, const struct batch *batch)
{
    const struct stretch *stretch = thread->stretches;
    if (!thread->stretch_count || !batch->instruction_count)
        return;
    while (stretch->first_instruction + stretch->instructions <= batch->instr)
        stretch++;
    assert_true(batch->instr + batch->instruction_count <=
                stretch->first_instruction + stretch->instructions);
    assert_int_equal(batch->window, stretch->window);
    assert_int_equal(batch->warmup, stretch->warmup);
}

static void check_instructions(struct expectation *expected, const struct batch *batch,
                               struct scan_request request)
{
    uint64_t instr = batch->instr;
    for (const struct run *run = batch->flow.runs; run < batch->flow.runs + batch->flow.run_count; run++) {
        for (unsigned i = run->first; i < run->first + run->count; i++) {
            const struct row *row = take(expected->fetches, &expected->next_fetch);
            assert_true(row->instr == instr++ && row->instruction == &run->block->instructions[i]);
            unsigned transfer = row->instruction->transfer;
            if (request.stacks && transfer >= TRANSFER_CALL && transfer <= TRANSFER_RETURN)
                assert_int_equal(instr, batch->instr + batch->instruction_count);
        }
    }
    assert_int_equal(instr, batch->instr + batch->instruction_count);
    for (size_t i = 0; i < batch->accesses.count; i++) {
        const struct row *row = take(expected->accesses, &expected->next_access);
        assert_true(row->instr == batch->accesses.instr[i] && row->pc == batch->accesses.pc[i]);
        assert_true(row->address == batch->accesses.address[i] && row->size == batch->accesses.size[i] &&
                    row->kind == batch->accesses.kind[i]);
        assert_true(row->instr < instr && row->instr + !batch->instruction_count >= batch->instr);
    }
}

static void check_event(const GArray *events, struct expectation *expected, const struct batch *batch,
                        uint64_t from)
{
    const struct event *event;
    do {
        assert_true(expected->next_event < events->len);
        event = &g_array_index(events, struct event, expected->next_event++);
    } while (event->instr < from);
    assert_true(event->instr == batch->instr && event->type == batch->event->type);
    assert_memory_equal(event->raw, batch->event->raw, sizeof event->raw);
}

static void check_scan(const struct random_run *run, struct scan_request request, uint64_t from,
                       uint64_t count)
{
    struct trace *trace = run->sample->trace;
    struct selection *selection =
        selection_new(trace, &(struct criteria){.from = from, .count = count}, NULL);
    assert_non_null(selection);
    struct expectation expected[THREADS] = {0};
    for (uint32_t i = 0; i < THREADS; i++) {
        expected[i].fetches = read_plainly(trace, i, from, count ? from + count : UINT64_MAX, true);
        expected[i].accesses = read_plainly(trace, i, from, count ? from + count : UINT64_MAX, false);
    }
    struct scan *scan = scan_new(selection, request);
    for (const struct batch *batch; (batch = scan_next(scan));) {
        check_window(&trace_info(trace)->threads[batch->thread], batch);
        if (batch->type == BATCH_EVENT)
            check_event(run->events[batch->thread], &expected[batch->thread], batch, from);
        else
            check_instructions(&expected[batch->thread], batch, request);
    }
    for (uint32_t i = 0; i < THREADS; i++) {
        assert_int_equal(expected[i].next_fetch,
                         request.flow || request.accesses ? expected[i].fetches->len : 0);
        assert_int_equal(expected[i].next_access, request.accesses ? expected[i].accesses->len : 0);
        if (request.events && !from && !count)
            assert_int_equal(expected[i].next_event, run->events[i]->len);
        g_array_unref(expected[i].fetches);
        g_array_unref(expected[i].accesses);
    }
    scan_free(scan);
    selection_free(selection);
}

static uint64_t longest_thread(const struct trace *trace)
{
    uint64_t longest = 0;
    for (uint32_t i = 0; i < THREADS; i++)
        longest = MAX(longest, trace_info(trace)->threads[i].counts.instructions);
    return longest;
}

TEST(batches_hold_the_plain_rows)
{
    static const struct scan_request requests[] = {
        {.flow = true},
        {.events = true},
        {.accesses = true},
        {.flow = true, .stacks = true, .events = true},
        {.accesses = true, .order = SCAN_TIME_ORDER},
        {.accesses = true, .stacks = true, .events = true, .objects = true},
        {.accesses = true, .events = true, .order = SCAN_EXACT_TIME_ORDER},
    };
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        struct random_run run;
        make_run(&run, seed);
        cpu_allow_extensions(seed % 4 != 0);
        uint64_t longest = longest_thread(run.sample->trace);
        for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
            check_scan(&run, requests[i], 0, 0);
            check_scan(&run, requests[i], longest * (i + 1) / 9, seed % 3 ? longest / 7 + 1 : 0);
        }
        random_run_free(&run);
    }
}

/* A hash of the stack of each instruction of the stretch. */
static uint64_t hash_stacks(struct trace *trace, uint64_t start, uint64_t from)
{
    struct selection *selection = selection_new(trace, &(struct criteria){.from = start}, NULL);
    struct scan *scan = scan_new(
        selection, (struct scan_request){
                       .flow = true, .stacks = true, .order = start ? SCAN_TIME_ORDER : SCAN_THREAD_ORDER});
    uint64_t sum = 0;
    for (const struct batch *batch; (batch = scan_next(scan));) {
        uint64_t hash = 0;
        for (const struct call_frame *frame = batch->stack; frame; frame = frame->caller)
            hash = hash * 1000003 + frame->call.address;
        for (uint64_t instr = MAX(from, batch->instr); instr < batch->instr + batch->instruction_count;
             instr++)
            sum += hash * (2 * instr + 1);
    }
    scan_free(scan);
    selection_free(selection);
    return sum;
}

TEST(stacks_do_not_depend_on_where_a_scan_starts)
{
    for (uint32_t seed = 2; seed <= SEEDS; seed += 2) {
        struct random_run run;
        make_run(&run, seed);
        uint64_t from = longest_thread(run.sample->trace) / 3,
                 whole = hash_stacks(run.sample->trace, 0, from);
        assert_int_not_equal(whole, 0);
        assert_int_equal(hash_stacks(run.sample->trace, from, from), whole);
        random_run_free(&run);
    }
}

static void enter_every_third(G_GNUC_UNUSED void *context, const struct block *block, uint8_t *entries)
{
    for (unsigned i = 0; i < block->instruction_count; i += 3)
        entries[i] = MOVE_ENTER;
}

static void expect_move(const struct move **move, const struct player *player, unsigned instruction,
                        enum move_kind kind)
{
    while ((*move)->order % MOVE_KINDS == MOVE_PAUSE || (*move)->order % MOVE_KINDS == MOVE_SWITCH)
        ++*move;
    assert_int_equal((*move)->order,
                     (player->instr + instruction + (kind != MOVE_ENTER)) * MOVE_KINDS + kind);
    assert_int_equal((*move)->sp, player->registers[REGISTER_RSP]);
    assert_true((*move)->step + 1U == player->next_step && (*move)->instruction == instruction);
    ++*move;
}

static void check_moves(const struct loaded_chunk *loaded)
{
    struct access_plan plan = {0};
    struct buffer moves = {0};
    struct player player;
    access_plan_build(&plan, &loaded->records, &(struct move_request){.find_entries = enter_every_third});
    player_start(&player, loaded);
    while (fast_forward_moves(&player, &plan, &moves, moves.size / sizeof(struct move)))
        continue;
    buffer_put(&moves, &(struct move){0}, sizeof(struct move));
    const struct move *move = (const struct move *)moves.bytes;
    for (player_start(&player, loaded); player_next_record(&player);) {
        for (unsigned i = 0; i < player.edge->instruction_count; i++) {
            unsigned transfer = player.edge->block->instructions[i].transfer;
            if (i % 3 == 0)
                expect_move(&move, &player, i, MOVE_ENTER);
            while (player_next_op(&player, i + 1))
                continue;
            if (transfer >= TRANSFER_INDIRECT_JUMP && transfer <= TRANSFER_RETURN)
                expect_move(&move, &player, i,
                            transfer == TRANSFER_INDIRECT_JUMP ? MOVE_JUMP
                            : transfer == TRANSFER_RETURN      ? MOVE_RETURN
                                                               : MOVE_CALL);
        }
    }
    buffer_free(&moves);
    access_plan_free(&plan);
}

TEST(moves_have_the_stack_pointer_of_the_plain_player)
{
    for (uint32_t seed = 1; seed <= SEEDS; seed++) {
        struct random_run run;
        make_run(&run, seed);
        const struct trace_info *info = trace_info(run.sample->trace);
        struct decoder *decoder = decoder_new(run.sample->trace);
        for (size_t i = 0; i < info->chunk_count; i++) {
            assert_true(decoder_load(decoder, &info->chunks[i], DECODE_ACCESSES, NULL));
            check_moves(decoder_loaded(decoder));
        }
        decoder_free(decoder);
        random_run_free(&run);
    }
}

TEST(endless_recursion_is_folded_but_loses_no_call)
{
    enum { LEFT = 1, RIGHT, HELPER };
    struct frame_table *table = frame_table_new();
    const struct call_frame *top = NULL;
    for (uint32_t i = 0; i < FRAMES_BEFORE_FOLDING + 100; i++)
        top = frame_table_get(table, top, (struct code_address){0, i % 2 ? LEFT : RIGHT});
    assert_int_equal(top->depth, FRAMES_BEFORE_FOLDING);
    const struct call_frame *helper = frame_table_get(table, top, (struct code_address){0, HELPER});
    assert_ptr_equal(frame_table_get(table, helper, (struct code_address){0, LEFT})->caller, helper);
    frame_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_hold_the_plain_rows),
        cmocka_unit_test(stacks_do_not_depend_on_where_a_scan_starts),
        cmocka_unit_test(endless_recursion_is_folded_but_loses_no_call),
        cmocka_unit_test(moves_have_the_stack_pointer_of_the_plain_player),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

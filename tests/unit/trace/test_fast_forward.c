/* Reading and fast-forwarding a chunk give what the plain player gives: with portable plans, with plans
 * compiled for the extensions, and with routines. */
#include "plain_rows.h"
#include "random_run.h"
#include "trace/replay/access_reader.h"
#include "trace/replay/fast_forward.h"
#include "trace/replay/timeline.h"
#include "unit.h"

enum { SEEDS = 12 };

enum way { PORTABLE_PLANS, EXTENDED_PLANS, ROUTINES, WAYS };

struct subject {
    const struct decoder *decoder;
    const struct loaded_chunk *loaded;
    struct access_plan plan;
    enum way way;
};

/* Returns how many cases it met of those that it is after. */
typedef uint64_t chunk_check(struct subject *subject);

static struct random_run runs[SEEDS];

static int make_runs(__attribute__((unused)) void **state)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        struct run_shape shape = {
            .seed = seed, .threads = 1, .blocks = 3 + 3 * seed, .chunks = 3, .records = 3000};
        random_run_make(&runs[seed], &shape);
    }
    return 0;
}

static int free_runs(__attribute__((unused)) void **state)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++)
        random_run_free(&runs[seed]);
    return 0;
}

static bool can_have_routines(void)
{
    cpu_allow_extensions(true);
    return CPU_IS_X86_64 && cpu_has_extensions();
}

static void plan_chunk(struct subject *subject, const struct move_request *moves)
{
    const struct records *records = &subject->loaded->records;
    if (moves)
        access_plan_build(&subject->plan, records, moves);
    else
        access_plan_defer(&subject->plan, records);
    if (subject->way == ROUTINES)
        routine_store_link(trace_routines(subject->loaded->trace), records, &subject->plan);
    else
        access_plan_need(&subject->plan);
    assert_int_equal(subject->plan.has_routines, subject->way == ROUTINES);
}

static uint64_t check_chunks(struct trace *trace, enum way way, chunk_check *check)
{
    cpu_allow_extensions(way != PORTABLE_PLANS);
    struct decoder *decoder = decoder_new(trace);
    struct subject subject = {decoder, .way = way};
    uint64_t cases = 0;
    for (size_t i = 0; i < trace_info(trace)->chunk_count; i++) {
        assert_true(decoder_load(decoder, &trace_info(trace)->chunks[i], DECODE_ACCESSES, NULL));
        subject.loaded = decoder_loaded(decoder);
        plan_chunk(&subject, NULL);
        cases += check(&subject);
    }
    access_plan_free(&subject.plan);
    decoder_free(decoder);
    return cases;
}

static void check_every_way(chunk_check *check)
{
    for (enum way way = 0; way < (can_have_routines() ? WAYS : ROUTINES); way++) {
        uint64_t cases = 0;
        for (uint32_t seed = 0; seed < SEEDS; seed++)
            cases += check_chunks(runs[seed].sample->trace, way, check);
        assert_in_range(cases, 10, UINT32_MAX);
    }
}

/* Whether the record is run without the player. */
static bool is_quick(const struct subject *subject, uint32_t step)
{
    uint32_t edge = subject->loaded->records.steps[step];
    if (subject->way == ROUTINES)
        return ((const struct routine *)subject->plan.routines.by_edge.bytes)[edge].access_count != NO_PLAN;
    return ((const struct edge_plan *)subject->plan.edges.bytes)[edge].access_count != NO_PLAN;
}

static const struct row *next_access(struct plain_rows *rows)
{
    const struct row *row;
    do
        row = plain_rows_next(rows);
    while (row && row->kind == ACCESS_FETCH);
    return row;
}

static uint64_t check_accesses_from(struct subject *subject, uint32_t step)
{
    static struct access_batch batch;
    struct access_reader reader;
    access_reader_start(&reader, subject->loaded, &subject->plan);
    if (step)
        access_reader_seek(&reader, step, 0);
    struct plain_rows rows;
    plain_rows_start(&rows, subject->decoder);
    const struct row *row = next_access(&rows);
    while (row && rows.player.next_step <= step)
        row = next_access(&rows);
    uint64_t quick_accesses = 0;
    while (access_reader_fill(&reader, &batch), batch.count) {
        for (size_t i = 0; i < batch.count; i++, row = next_access(&rows)) {
            assert_true(row && row->address == batch.address[i] && row->size == batch.size[i] &&
                        row->kind == batch.kind[i] && row->instr == batch.instr[i] && row->pc == batch.pc[i]);
            quick_accesses += is_quick(subject, rows.player.next_step - 1);
        }
    }
    assert_null(row);
    return quick_accesses;
}

static uint64_t check_accesses(struct subject *subject)
{
    return check_accesses_from(subject, 0);
}

static uint64_t check_seeking(struct subject *subject)
{
    return check_accesses_from(subject, subject->loaded->records.step_count * 7 / 8);
}

/* Plays a record, and returns a hash of its addresses and stamps. */
static uint64_t play_record(struct player *player, uint64_t watched, bool *orders)
{
    uint64_t hash = player->instr;
    for (const struct op *op; (op = player_next_op(player, BLOCK_MAX_INSTRUCTIONS));) {
        uint64_t address = op_writes_register(op) ? 0 : op_address(op, player->registers);
        *orders |= op->code == OP_STAMP || op->code == OP_ATOMIC ||
                   (op->code == OP_ACCESS && op->kind == ACCESS_WRITE && address == watched);
        hash = hash * 1000003 + address;
    }
    return hash;
}

/* Of the writes of quick records without stamps, that which has the most accesses before it in its record; or
 * 0. */
static uint64_t some_written_address(const struct subject *subject)
{
    struct plain_rows rows;
    plain_rows_start(&rows, subject->decoder);
    uint64_t address = 0;
    uint32_t step = 0, place = 0, best_place = 0;
    for (const struct row *row; (row = next_access(&rows)); step = rows.player.next_step) {
        place = rows.player.next_step == step ? place + 1 : 0;
        if (row->kind == ACCESS_WRITE && place >= best_place &&
            is_quick(subject, rows.player.next_step - 1) && !(rows.player.edge->traits & TRAIT_STAMPS)) {
            address = row->address;
            best_place = place;
        }
    }
    return address;
}

static uint64_t check_ordering(struct subject *subject)
{
    uint64_t watched = some_written_address(subject), passed = 0, stops_for_writes = 0, needless_stops = 0;
    struct address_filter filter = {0};
    address_filter_add(&filter, watched);
    struct player fast_forwarder, plain;
    player_start(&fast_forwarder, subject->loaded);
    player_start(&plain, subject->loaded);
    fast_forward_to_ordering(&fast_forwarder, &subject->plan, &filter);
    while (player_next_record(&plain)) {
        bool orders = false;
        uint64_t hash = play_record(&plain, watched, &orders);
        if (plain.next_step <= fast_forwarder.next_step) {
            assert_false(orders);
            passed++;
            continue;
        }
        if (is_quick(subject, fast_forwarder.next_step)) {
            stops_for_writes += orders && !(plain.edge->traits & TRAIT_STAMPS);
            needless_stops += !orders;
        }
        assert_true(player_next_record(&fast_forwarder));
        assert_int_equal(play_record(&fast_forwarder, watched, &orders), hash);
        fast_forward_to_ordering(&fast_forwarder, &subject->plan, &filter);
    }
    assert_true(needless_stops <= passed / 10); /* The filter errs now and then. */
    return stops_for_writes;
}

static void list_moves(struct subject *subject, struct buffer *moves)
{
    plan_chunk(subject, &(struct move_request){0});
    struct player player;
    player_start(&player, subject->loaded);
    assert_false(fast_forward_moves(&player, &subject->plan, moves, UINT32_MAX));
}

/* test_scan.c holds the plans' moves against the player. */
static uint64_t check_moves(struct subject *subject)
{
    struct subject planned = {subject->decoder, subject->loaded, .way = PORTABLE_PLANS};
    struct buffer got = {0}, expected = {0};
    list_moves(subject, &got);
    cpu_allow_extensions(false);
    list_moves(&planned, &expected);
    cpu_allow_extensions(subject->way != PORTABLE_PLANS);
    assert_int_equal(got.size, expected.size);
    assert_memory_equal(got.bytes, expected.bytes, got.size);
    uint64_t quick_moves = 0;
    for (const struct move *move = (struct move *)got.bytes; (uint8_t *)move < got.bytes + got.size; move++)
        quick_moves += !subject->plan.sp_stands_alone && move->order % MOVE_KINDS != MOVE_PAUSE &&
                       is_quick(subject, move->step);
    buffer_free(&got);
    buffer_free(&expected);
    access_plan_free(&planned.plan);
    return quick_moves;
}

/* A plan that leaves every record to the player. */
static void plan_nothing(struct access_plan *plan, const struct records *records)
{
    access_plan_build(plan, records, NULL);
    for (uint32_t i = 0; i < records->edge_count; i++)
        ((struct edge_plan *)plan->edges.bytes)[i].access_count = NO_PLAN;
}

static uint64_t check_times(struct subject *subject)
{
    struct held_locks held = {{some_written_address(subject)}, 1};
    struct access_plan no_plan = {0};
    plan_nothing(&no_plan, &subject->loaded->records);
    struct timeline got = {0}, expected = {0};
    timeline_build(&got, subject->loaded, &subject->plan, &held);
    timeline_build(&expected, subject->loaded, &no_plan, &held);
    assert_int_equal(got.anchors.size, expected.anchors.size);
    assert_memory_equal(got.anchors.bytes, expected.anchors.bytes, got.anchors.size);
    assert_int_equal(map64_get(&got.locks, held.addresses[0]), map64_get(&expected.locks, held.addresses[0]));

    uint64_t count = subject->loaded->chunk.counts.instructions, times_ns[97];
    for (uint64_t instr = 0; instr < count; instr++) {
        size_t i = instr % G_N_ELEMENTS(times_ns);
        if (i == 0)
            timeline_times_ns(&got, instr, MIN(G_N_ELEMENTS(times_ns), count - instr), times_ns);
        assert_int_equal(times_ns[i], timeline_time_ns(&expected, instr));
    }
    assert_int_equal(got.atomics.size, expected.atomics.size);
    timeline_free(&got);
    timeline_free(&expected);
    access_plan_free(&no_plan);
    return count;
}

/* In a chunk with stamps, an atomic's address is a lock, also if it follows from an earlier record. */
static uint64_t check_locks(struct subject *subject)
{
    struct timeline timeline = {0};
    timeline_build(&timeline, subject->loaded, &subject->plan, &(struct held_locks){0});
    struct map64 locks = {0};
    bool stamped = false;
    struct player player;
    for (player_start(&player, subject->loaded); player_next_record(&player);) {
        for (unsigned i = 0; i < player.edge->instruction_count; i++) {
            uint64_t address = 0, ticks[STAMP_AFTER + 1] = {0};
            bool accesses = false, is_atomic = false;
            for (const struct op *op; (op = player_next_op(&player, i + 1));) {
                address = op->code == OP_ACCESS ? op_address(op, player.registers) : address;
                accesses |= op->code == OP_ACCESS;
                is_atomic |= op->code == OP_ATOMIC;
                if (op->code == OP_STAMP)
                    ticks[op->kind] = player.registers[op->base];
            }
            stamped |= ticks[STAMP_BEFORE] || ticks[STAMP_AFTER];
            if (accesses && is_atomic)
                *map64_at(&locks, address) = true;
        }
    }
    uint64_t count = stamped ? locks.count : 0;
    assert_int_equal(timeline.locks.count, count);
    for (size_t i = 0; stamped && i < locks.capacity; i++)
        assert_true(!locks.entries[i].value || map64_get(&timeline.locks, locks.entries[i].key));
    map64_clear(&locks);
    timeline_free(&timeline);
    return count;
}

TEST(batches_hold_the_accesses_of_the_player)
{
    check_every_way(check_accesses);
}

TEST(skipped_records_leave_the_registers_that_later_ones_need)
{
    check_every_way(check_seeking);
}

TEST(fast_forward_stops_before_each_stamp_and_watched_write)
{
    check_every_way(check_ordering);
}

TEST(moves_are_the_same)
{
    check_every_way(check_moves);
}

TEST(times_are_the_same)
{
    check_every_way(check_times);
}

TEST(every_lock_is_found)
{
    check_every_way(check_locks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_hold_the_accesses_of_the_player),
        cmocka_unit_test(skipped_records_leave_the_registers_that_later_ones_need),
        cmocka_unit_test(fast_forward_stops_before_each_stamp_and_watched_write),
        cmocka_unit_test(moves_are_the_same),
        cmocka_unit_test(times_are_the_same),
        cmocka_unit_test(every_lock_is_found),
    };
    return cmocka_run_group_tests(tests, make_runs, free_runs);
}

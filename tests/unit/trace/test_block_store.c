/* What a reader keeps of blocks and routines follows the distinct code, and stays within its limits. */
#include "sample.h"
#include "trace/read/loaded_chunk.h"
#include "trace/read/trace_private.h"
#include "trace/replay/jit/routine_store.h"
#include "unit.h"

enum { BLOCKS_A_CHUNK = 100, MANY_OPS = 200, RUNS = 10 };

/* Each chunk runs blocks of its own, as a new process does. Block i of a chunk reads at its own pc. */
static struct sample *make_trace(unsigned chunk_count, unsigned block_count, unsigned op_count,
                                 bool repeats_code)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    struct op ops[BLOCK_MAX_OPS];
    for (unsigned i = 0; i < op_count; i++)
        ops[i] = (struct op)ACCESS(0, READ, PC, 8);
    const struct block *model = sample_lookup(sample, sample_add_straight_block(sample, 0, 1, ops, op_count));
    for (uint64_t chunk = 0; chunk < chunk_count; chunk++) {
        sample_log_state(sample, chunk + 1);
        for (unsigned i = 0; i < block_count; i++) {
            struct block block = *model;
            block.pc = chunk << 20 | i;
            block.bias = repeats_code ? block.pc - i % BLOCKS_A_CHUNK : 0;
            uint32_t log_id = sample_add_block(sample, &block);
            for (unsigned run = 0; run < RUNS; run++)
                sample_log_block(sample, log_id, NO_VALUES);
        }
        assert_true(sample_end_chunk(sample, 0));
    }
    sample_finish(sample);
    return sample;
}

static void load(struct decoder *decoder, struct trace *trace, uint64_t chunk)
{
    assert_true(decoder_load(decoder, &trace_info(trace)->chunks[chunk], DECODE_ACCESSES, NULL));
}

static void check_accesses(struct decoder *decoder, uint64_t chunk, unsigned op_count)
{
    g_autofree struct access_batch *batch = g_new(struct access_batch, 1);
    uint64_t seen = 0, wrong = 0;
    while (decoder_accesses(decoder, batch)) {
        for (size_t i = 0; i < batch->count; i++, seen++)
            wrong += batch->address[i] != (chunk << 20 | seen / op_count / RUNS);
    }
    assert_int_equal(wrong, 0);
    assert_int_equal(seen, BLOCKS_A_CHUNK * RUNS * op_count);
}

TEST(blocks_that_repeat_code_share_their_shapes_and_routines)
{
    struct sample *sample = make_trace(20, BLOCKS_A_CHUNK, 1, true);
    struct decoder *decoder = decoder_new(sample->trace);
    size_t routine_bytes = 0;
    for (uint64_t chunk = 0; chunk < 20; chunk++) {
        load(decoder, sample->trace, chunk);
        check_accesses(decoder, chunk, 1);
        assert_in_range(decoder_loaded(decoder)->records.edges[0].block->shape, 0, BLOCKS_A_CHUNK);
        routine_bytes = chunk ? routine_bytes : routine_store_bytes(trace_routines(sample->trace));
    }
    assert_int_equal(routine_store_bytes(trace_routines(sample->trace)), routine_bytes);
    decoder_free(decoder);
    sample_free(sample);
}

TEST(shapes_past_the_limit_are_dropped_unless_a_chunk_uses_them)
{
    enum { CHUNKS = 20, CHUNK_BYTES = BLOCKS_A_CHUNK * sizeof(struct op[MANY_OPS]) };
    struct sample *sample = make_trace(CHUNKS, BLOCKS_A_CHUNK, MANY_OPS, false);
    struct block_store *store = sample->trace->catalog.blocks;
    block_store_set_limits(store,
                           (struct block_limits){.kept = CHUNK_BYTES, .leased = 3 * (size_t)CHUNK_BYTES});
    struct decoder *waiting = decoder_new(sample->trace), *decoder = decoder_new(sample->trace);
    load(waiting, sample->trace, 1);
    for (uint64_t i = 0; i < 2 * (uint64_t)CHUNKS; i++) {
        load(decoder, sample->trace, i % CHUNKS);
        check_accesses(decoder, i % CHUNKS, MANY_OPS);
        assert_in_range(block_store_bytes(store), CHUNK_BYTES, 4 * CHUNK_BYTES);
    }
    check_accesses(waiting, 1, MANY_OPS);
    assert_int_equal(trace_damage_count(sample->trace), 0);
    decoder_free(waiting);
    decoder_free(decoder);
    sample_free(sample);
}

static void check_refusal(struct sample *sample, size_t most_bytes)
{
    struct decoder *decoder = decoder_new(sample->trace);
    g_autoptr(GError) error = NULL;
    assert_false(decoder_load(decoder, trace_info(sample->trace)->chunks, DECODE_FLOW, &error));
    assert_non_null(strstr(error->message, "more than the 1 GiB that a reader decodes"));
    assert_in_range(block_store_bytes(sample->trace->catalog.blocks), 0, most_bytes);
    decoder_free(decoder);
    sample_free(sample);
}

TEST(a_chunk_with_too_many_shapes_is_refused_before_they_are_built)
{
    enum { LIMIT_BYTES = BLOCKS_A_CHUNK * sizeof(struct op[MANY_OPS]) };
    struct sample *sample = make_trace(1, BLOCKS_A_CHUNK, MANY_OPS, false);
    block_store_set_limits(sample->trace->catalog.blocks, (struct block_limits){LIMIT_BYTES, LIMIT_BYTES});
    check_refusal(sample, LIMIT_BYTES / 2);
}

TEST(a_chunk_with_a_gibibyte_of_blocks_is_refused)
{
    check_refusal(make_trace(1, (1 << 30) / sizeof(struct op[BLOCK_MAX_OPS]), BLOCK_MAX_OPS, true), 8 << 20);
}

/* Returns the most that the store held. */
static size_t list_routines(struct sample *sample, struct routine_store *store, struct routine_list *list)
{
    struct decoder *decoder = decoder_new(sample->trace);
    size_t most_bytes = 0;
    for (uint64_t chunk = 0; chunk < trace_info(sample->trace)->chunk_count; chunk++) {
        load(decoder, sample->trace, chunk);
        assert_true(routine_store_list(store, &decoder_loaded(decoder)->records, &list[chunk > 0]));
        most_bytes = MAX(most_bytes, routine_store_bytes(store));
    }
    decoder_free(decoder);
    return most_bytes;
}

TEST(routines_by_block_go_when_their_code_is_placed_anew_and_stay_while_they_come_back)
{
    if (!CPU_IS_X86_64 || !cpu_has_extensions())
        skip();
    struct routine_maker maker = address_routines;
    maker.is_by_shape = false;
    struct routine_store *store = routine_store_new(&maker);
    struct sample *sample = make_trace(30, BLOCKS_A_CHUNK, MANY_OPS, true);
    struct routine_list lists[2] = {0};
    assert_in_range(list_routines(sample, store, lists), 1 << 20, 5 << 20);

    g_assert(lists[0].by_edge.bytes);
    uint64_t registers[REGISTER_COUNT] = {0}, addresses[MANY_OPS] = {0}, cells[CELL_COUNT];
    routine_run((const struct routine *)lists[0].by_edge.bytes + 7, registers, NULL, addresses, cells);
    assert_int_equal(addresses[MANY_OPS - 1], 7);

    list_routines(sample, store, lists);
    assert_true(list_routines(sample, store, lists) > 10 << 20);
    routine_list_free(&lists[0]);
    routine_list_free(&lists[1]);
    routine_store_free(store);
    sample_free(sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_repeat_code_share_their_shapes_and_routines),
        cmocka_unit_test(shapes_past_the_limit_are_dropped_unless_a_chunk_uses_them),
        cmocka_unit_test(a_chunk_with_too_many_shapes_is_refused_before_they_are_built),
        cmocka_unit_test(a_chunk_with_a_gibibyte_of_blocks_is_refused),
        cmocka_unit_test(routines_by_block_go_when_their_code_is_placed_anew_and_stay_while_they_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

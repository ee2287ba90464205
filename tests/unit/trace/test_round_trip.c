/* What goes into the encoder and the writer comes out of every way of reading. */
#include "base/avx512.h"
#include "random_run.h"
#include "trace/replay/verify.h"
#include "unit.h"

static const struct row_range everything = {.count = UINT64_MAX};

typedef void thread_check(const struct random_run *run, uint32_t thread);

static void check_run(const struct run_shape *shape, thread_check *check)
{
    struct random_run run;
    random_run_make(&run, shape);
    for (uint32_t thread = 0; thread < shape->threads; thread++)
        check(&run, thread);
    assert_int_equal(trace_damage_count(run.sample->trace), 0);
    random_run_free(&run);
}

static void check_many_runs(thread_check *check)
{
    for (uint32_t seed = 0; seed < 24; seed++) {
        struct run_shape shape = {
            seed, 1 + seed % 3, 1U << seed % 9, 6, 40U << seed % 6, seed % 2, seed % 4 < 2, 0};
        check_run(&shape, check);
    }
}

static void check_rows(const struct random_run *run, uint32_t thread)
{
    struct row_reader reader = select_rows(run->sample->trace, thread, &everything);
    uint64_t time_ns = 0;
    for (guint i = 0; i < run->rows[thread]->len; i++) {
        const struct row *row = rows_next(reader.rows);
        assert_non_null(row);
        struct expected_row got = {row->instr, row->address, row->pc, row->size, row->kind};
        assert_memory_equal(&got, &g_array_index(run->rows[thread], struct expected_row, i), sizeof got);
        assert_true(row->time_ns >= time_ns);
        time_ns = row->time_ns;
    }
    assert_null(rows_next(reader.rows));
    assert_null(rows_next(reader.rows));
    row_reader_close(reader);
}

static void check_accesses(const struct random_run *run, uint32_t thread)
{
    const struct trace_thread *owner = &trace_info(run->sample->trace)->threads[thread];
    g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(struct expected_row));
    uint64_t counts[ACCESS_KINDS] = {0};
    for (guint i = 0; i < run->rows[thread]->len; i++) {
        const struct expected_row *row = &g_array_index(run->rows[thread], struct expected_row, i);
        counts[row->kind]++;
        if (row->kind != ACCESS_FETCH)
            g_array_append_vals(expected, row, 1);
    }
    assert_memory_equal(&owner->counts, counts, sizeof owner->counts);

    struct decoder *decoder = decoder_new(run->sample->trace);
    g_autofree struct access_batch *batch = g_new(struct access_batch, 1);
    guint next = 0;
    for (size_t chunk = 0; chunk < owner->chunk_count; chunk++) {
        assert_true(decoder_load(decoder, &owner->chunks[chunk], DECODE_ACCESSES, NULL));
        while (decoder_accesses(decoder, batch)) {
            assert_true(next + batch->count <= expected->len);
            for (size_t i = 0; i < batch->count; i++, next++) {
                struct expected_row got = {batch->instr[i], batch->address[i], batch->pc[i], batch->size[i],
                                           batch->kind[i]};
                assert_memory_equal(&got, &g_array_index(expected, struct expected_row, next), sizeof got);
            }
        }
    }
    assert_int_equal(next, expected->len);
    decoder_free(decoder);
}

static void assert_same_block(const struct block *got, const struct block *expected)
{
    assert_memory_equal(got, expected, offsetof(struct block, shape));
    assert_memory_equal(got->instructions, expected->instructions,
                        got->instruction_count * sizeof *got->instructions);
    assert_memory_equal(got->exits, expected->exits, got->exit_count * sizeof *got->exits);
    assert_memory_equal(got->code, expected->code, got->code_bytes);
    for (unsigned i = 0; i < got->op_count; i++)
        assert_memory_equal(&got->ops[i], &expected->ops[i], offsetof(struct op, narrow) + sizeof(bool));
}

static void check_steps(const struct random_run *run, uint32_t thread)
{
    const struct trace_thread *owner = &trace_info(run->sample->trace)->threads[thread];
    struct decoder *decoder = decoder_new(run->sample->trace);
    guint next = 0;
    for (size_t chunk = 0; chunk < owner->chunk_count; chunk++) {
        assert_true(decoder_load(decoder, &owner->chunks[chunk], DECODE_FLOW, NULL));
        struct step steps[7];
        for (size_t count; (count = decoder_steps(decoder, steps, G_N_ELEMENTS(steps)));) {
            assert_true(next + count <= run->steps[thread]->len);
            for (size_t i = 0; i < count; i++, next++) {
                const struct step *expected = &g_array_index(run->steps[thread], struct step, next);
                assert_same_block(steps[i].block, expected->block);
                assert_int_equal(steps[i].instruction_count, expected->instruction_count);
                assert_int_equal(steps[i].taken, expected->taken);
            }
        }
    }
    assert_int_equal(next, run->steps[thread]->len);
    decoder_free(decoder);
}

static void check_events(const struct random_run *run, uint32_t thread)
{
    const struct trace_thread *owner = &trace_info(run->sample->trace)->threads[thread];
    struct decoder *decoder = decoder_new(run->sample->trace);
    guint next = 0;
    for (size_t chunk = 0; chunk < owner->chunk_count; chunk++) {
        assert_true(decoder_load(decoder, &owner->chunks[chunk], DECODE_EVENTS, NULL));
        for (struct event event; decoder_event(decoder, &event); next++) {
            assert_true(next < run->events[thread]->len);
            assert_in_range(event.time_ns, owner->chunks[chunk].start_ns, owner->chunks[chunk].end_ns);
            event.time_ns = 0;
            assert_memory_equal(&event, &g_array_index(run->events[thread], struct event, next),
                                sizeof event);
        }
    }
    assert_int_equal(next, run->events[thread]->len);
    decoder_free(decoder);
}

static void check_stretches(const struct random_run *run, uint32_t thread)
{
    const struct trace_thread *owner = &trace_info(run->sample->trace)->threads[thread];
    assert_int_equal(owner->stretch_count, run->stretches[thread]->len);
    for (size_t i = 0; i < owner->stretch_count; i++)
        assert_memory_equal(&owner->stretches[i], &g_array_index(run->stretches[thread], struct stretch, i),
                            offsetof(struct stretch, warmup) + sizeof(bool));
}

/* The text of the rows of `read` that lie in `kept`. */
static char *rows_within(struct trace *trace, uint32_t thread, const struct row_range *read,
                         const struct row_range *kept)
{
    GString *text = g_string_new(NULL);
    struct row_reader reader = select_rows(trace, thread, read);
    uint64_t time_ns = 0;
    for (const struct row *row; (row = rows_next(reader.rows)); time_ns = row->time_ns) {
        assert_true(row->time_ns >= time_ns);
        if (row->instr >= kept->from && row->instr - kept->from < kept->count)
            append_row(text, row);
    }
    row_reader_close(reader);
    return g_string_free(text, FALSE);
}

static void check_seeking(const struct random_run *run, uint32_t thread)
{
    struct trace *trace = run->sample->trace;
    const struct trace_thread *owner = &trace_info(trace)->threads[thread];
    for (size_t i = 0; i < owner->chunk_count * 3; i++) {
        const struct chunk *chunk = &owner->chunks[i / 3];
        uint64_t from = chunk->first_instruction + chunk->counts.instructions * (i % 3) / 2;
        struct row_range range = {from, i * 7 % 40, .events = i % 2}, whole = {0, UINT64_MAX, range.events};
        g_autofree char *sought = rows_within(trace, thread, &range, &whole);
        g_autofree char *filtered = rows_within(trace, thread, &whole, &range);
        assert_string_equal(sought, filtered);
    }
}

static void check_verify(const struct random_run *run, uint32_t thread)
{
    struct verification result;
    trace_verify(run->sample->trace, thread + 1, &result);
    assert_int_equal(result.problems->len, 0);
    assert_int_equal(result.chunks, trace_info(run->sample->trace)->chunk_count);
    assert_memory_equal(&result.counts, &trace_info(run->sample->trace)->counts, sizeof result.counts);
    verification_clear(&result);
}

TEST(rows_come_back)
{
    check_many_runs(check_rows);
}

TEST(accesses_come_back_in_batches)
{
    check_many_runs(check_accesses);
}

TEST(steps_and_blocks_come_back)
{
    check_many_runs(check_steps);
}

TEST(events_come_back_alone)
{
    check_many_runs(check_events);
}

TEST(stretches_come_back_from_the_index)
{
    check_many_runs(check_stretches);
}

TEST(seeking_gives_the_same_rows_and_times)
{
    check_many_runs(check_seeking);
}

TEST(verify_accepts_them)
{
    check_many_runs(check_verify);
}

static void check_same_without(void (*allow)(bool), const struct run_shape *shape)
{
    struct random_run extended, plainer;
    random_run_make(&extended, shape);
    allow(false);
    random_run_make(&plainer, shape);
    check_accesses(&extended, 0);
    allow(true);
    assert_int_equal(plainer.sample->size_bytes, extended.sample->size_bytes);
    assert_memory_equal(plainer.sample->bytes, extended.sample->bytes, extended.sample->size_bytes);
    random_run_free(&extended);
    random_run_free(&plainer);
}

TEST(the_portable_loops_write_and_read_the_same)
{
    for (uint32_t seed = 0; seed < 2 * COMPRESSIONS; seed++) {
        struct run_shape shape = {.seed = seed,
                                  .threads = 1,
                                  .blocks = seed % 2 ? 300 : 20,
                                  .chunks = 7,
                                  .records = 5000,
                                  .compression = seed / 2};
        check_same_without(cpu_allow_extensions, &shape);
        check_same_without(cpu_allow_avx512, &shape);
    }
}

/* Returns the size of the trace. */
static size_t check_compression(enum compression compression, uint32_t hurried_chunks)
{
    struct run_shape shape = {.seed = 3,
                              .threads = 1,
                              .blocks = 20,
                              .chunks = 12,
                              .records = 2000,
                              .compression = compression,
                              .hurried_chunks = hurried_chunks};
    struct random_run run;
    random_run_make(&run, &shape);
    check_accesses(&run, 0);
    check_steps(&run, 0);
    check_events(&run, 0);
    check_verify(&run, 0);
    size_t size_bytes = run.sample->size_bytes;
    random_run_free(&run);
    return size_bytes;
}

TEST(hurried_chunks_come_back_and_are_larger)
{
    size_t mixed_bytes = check_compression(COMPRESSION_FAST, 0x555);
    assert_true(check_compression(COMPRESSION_FAST, 0) < mixed_bytes);
    assert_true(check_compression(COMPRESSION_FAST, UINT32_MAX) > mixed_bytes);
}

TEST(only_fast_compression_hurries)
{
    assert_int_equal(check_compression(COMPRESSION_SMALL, UINT32_MAX),
                     check_compression(COMPRESSION_SMALL, 0));
    assert_int_equal(check_compression(COMPRESSION_NONE, UINT32_MAX), check_compression(COMPRESSION_NONE, 0));
}

TEST(without_compression_a_steady_pointer_takes_a_byte_a_value)
{
    enum { RECORDS = 5000 };
    struct sample *sample = sample_new(COMPRESSION_NONE, 1);
    uint32_t block = sample_add_straight_block(sample, 0, 1, OPS(LOAD(0, RAX), ACCESS(0, READ, RAX, 8)));
    sample_log_state(sample, 1);
    for (uint64_t i = 0; i < RECORDS; i++)
        sample_log_block(sample, block, VALUES(24 * i));
    assert_true(sample_end_chunk(sample, 0));
    assert_in_range(trace_info(sample_finish(sample))->chunks[0].size_bytes, RECORDS, RECORDS * 11 / 10);
    sample_free(sample);
}

/* The second block's pointer follows the first's, and the encoder remembers that. But a column of one value
 * cannot say what it follows. */
TEST(a_hint_from_an_earlier_chunk_suits_any_column)
{
    static const unsigned rounds[] = {3000, 3000, 1, 2, 3000};
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < 2; i++)
        sample_add_straight_block(sample, i, 1, OPS(LOAD(0, RAX), ACCESS(0, READ, RAX, 8)));
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (size_t chunk = 0; chunk < G_N_ELEMENTS(rounds); chunk++) {
        sample_log_state(sample, chunk + 1);
        for (uint64_t i = 0, address = 0; i < 2 * rounds[chunk]; i++) {
            address = i % 2 ? address + i % 7 * 0x10101 : g_rand_int(random);
            sample_log_block(sample, LOG_FIRST_BLOCK + i % 2, VALUES(address));
            g_array_append_val(addresses, address);
        }
        assert_true(sample_end_chunk(sample, 0));
    }
    const struct chunk *chunks = trace_info(sample_finish(sample))->chunks;
    for (size_t i = 0; i < 2; i++) /* A random pointer takes up to 5 bytes. */
        assert_in_range(chunks[i].size_bytes, 4 * rounds[i], 6 * rounds[i]);
    struct row_reader reader = select_rows(sample->trace, 0, &everything);
    for (guint i = 0; i < addresses->len; i++) {
        assert_int_equal(rows_next(reader.rows)->kind, ACCESS_FETCH);
        assert_int_equal(rows_next(reader.rows)->address, g_array_index(addresses, uint64_t, i));
    }
    row_reader_close(reader);
    sample_free(sample);
}

TEST(a_block_is_not_needed_after_a_flush)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 0);
    sample_add_straight_block(sample, 0x1000, 1, OPS(ACCESS(0, READ, RSP, 8)));
    writer_flush_blocks(sample->writer);
    memset(sample->blocks->pdata[0], 0, sizeof(struct block));
    struct block_lease lease = {0};
    const struct block *block = trace_borrow_blocks(sample_finish(sample), &(uint32_t){0}, 1, &lease);
    assert_true(block && block->pc == 0x1000 && block->op_count == 1 && block->ops[0].size == 8);
    block_lease_clear(&lease);
    sample_free(sample);
}

static size_t chunk_bytes_with_pointers(unsigned pointer_count)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (unsigned i = 0; i < pointer_count; i++)
        sample_add_straight_block(sample, i, 1, OPS(LOAD(0, RAX), ACCESS(0, READ, RAX, 8)));
    sample_log_state(sample, 1);
    for (unsigned round = 0; round < 5000; round++) {
        uint64_t node = g_rand_int(random);
        for (unsigned i = 0; i < pointer_count; i++)
            sample_log_block(sample, LOG_FIRST_BLOCK + i, VALUES(node + 24 * i));
    }
    sample_end_chunk(sample, 0);
    size_t size_bytes = trace_info(sample_finish(sample))->chunks[0].size_bytes;
    sample_free(sample);
    return size_bytes;
}

TEST(a_pointer_that_follows_another_costs_next_to_nothing)
{
    assert_true(chunk_bytes_with_pointers(4) < chunk_bytes_with_pointers(1) + 200);
}

/* Only a review of the hints looks that far. */
TEST(a_pointer_comes_to_follow_one_of_the_sixteen_values_before)
{
    enum { RECORDS = 1500, CHUNKS = 7 };
    for (unsigned way = 0; way < 4; way++) {
        unsigned distance = way % 2 ? 16 : 9;
        cpu_allow_avx512(way / 2);
        struct sample *sample = sample_new(COMPRESSION_FAST, 1);
        g_autoptr(GRand) random = g_rand_new_with_seed(1);
        for (unsigned i = 0; i <= distance; i++)
            sample_add_straight_block(sample, i, 1, OPS(LOAD(0, RAX), ACCESS(0, READ, RAX, 8)));
        g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        for (uint64_t chunk = 0, pointer = 0; chunk < CHUNKS; chunk++) {
            sample_log_state(sample, 1);
            for (unsigned i = 0; i < RECORDS * (distance + 1); i++) {
                unsigned block = i % (distance + 1);
                pointer = block ? pointer : g_rand_int(random);
                uint64_t address = block % distance ? block : pointer + block;
                sample_log_block(sample, LOG_FIRST_BLOCK + block, VALUES(address));
                g_array_append_val(addresses, address);
            }
            assert_true(sample_end_chunk(sample, 0));
        }
        const struct chunk *chunks = trace_info(sample_finish(sample))->chunks;
        assert_true(chunks[CHUNKS - 1].size_bytes < 5 * RECORDS);
        struct row_reader reader = select_rows(sample->trace, 0, &everything);
        for (guint i = 0; i < addresses->len; i++) {
            rows_next(reader.rows);
            assert_int_equal(rows_next(reader.rows)->address, g_array_index(addresses, uint64_t, i));
        }
        row_reader_close(reader);
        sample_free(sample);
    }
}

TEST(a_large_chunk_comes_back)
{
    check_run(&(struct run_shape){.seed = 1, .threads = 1, .blocks = 3000, .chunks = 2, .records = 60000},
              check_accesses);
}

TEST(a_chunk_may_touch_more_than_65536_blocks)
{
    enum { BLOCKS = 70000 };
    struct sample *sample = sample_new(COMPRESSION_FAST, 1);
    sample_log_state(sample, 1);
    for (uint32_t i = 0; i < BLOCKS; i++)
        sample_log_block(sample, sample_add_straight_block(sample, i, 1, NO_OPS), NO_VALUES);
    for (uint32_t i = BLOCKS; i-- > 0;)
        sample_log_block(sample, LOG_FIRST_BLOCK + i, NO_VALUES);
    assert_true(sample_end_chunk(sample, 0));
    struct row_reader reader = select_rows(sample_finish(sample), 0, &everything);
    for (uint32_t i = 0; i < 2 * BLOCKS; i++)
        assert_int_equal(rows_next(reader.rows)->pc, i < BLOCKS ? i : 2 * BLOCKS - 1 - i);
    row_reader_close(reader);
    sample_free(sample);
}

static size_t size_with_copies(unsigned copies)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    random_blocks_add(sample, random, 1500);
    for (unsigned i = 0; i < copies * 1500; i++) {
        struct block moved = *(const struct block *)sample->blocks->pdata[i];
        moved.pc += 0x10000;
        moved.bias += 0x10000;
        sample_add_block(sample, &moved);
    }
    sample_finish(sample);
    size_t size_bytes = sample->size_bytes;
    sample_free(sample);
    return size_bytes;
}

TEST(a_moved_block_costs_only_a_reference)
{
    assert_true(size_with_copies(4) - size_with_copies(0) < 4 * 1500 * 8);
}

TEST(a_thread_knows_its_creator_and_its_stack)
{
    struct sample *sample = sample_new(COMPRESSION_FAST, 2);
    struct thread_start start = {.tid = 7, .creator = 1, .serial = 9, .stack_start = 16, .stack_end = 4096};
    writer_add_thread(sample->writer, &start);
    const struct trace_thread *threads = trace_info(sample_finish(sample))->threads;
    assert_int_equal(threads[1].start.creator, NO_THREAD);
    assert_memory_equal(&threads[2].start, &start, sizeof start);
    sample_free(sample);
}

TEST(metadata_comes_back)
{
    struct random_run run;
    random_run_make(&run, &(struct run_shape){.threads = 2, .blocks = 2, .chunks = 2, .records = 9});
    const struct trace_info *info = trace_info(run.sample->trace);
    assert_true(info->finished);
    assert_string_equal(info->recording.producer, "sample");
    assert_memory_equal(&info->recording.xstate, &sample_xstate, sizeof sample_xstate);
    assert_int_equal(info->images[0].start.parent, NO_IMAGE);
    assert_string_equal(info->images[0].start.argv[2], "-x");
    assert_null(info->images[0].start.argv[3]);
    assert_int_equal(info->images[0].end.code, 3);
    assert_int_equal(info->images[0].thread_count, 2);
    assert_int_equal(info->threads[info->images[0].threads[1]].start.tid, SAMPLE_PID + 1);
    assert_true(info->threads[0].ended && !info->threads[1].ended);
    assert_memory_equal(info->modules[0].build_id, "\1\2\3", info->modules[0].build_id_bytes);
    assert_int_equal(info->modules[0].end, 0x9000);
    assert_int_equal(info->mappings[0].bias, 0x5000);
    assert_string_equal(info->notes[0].text, "a note");
    assert_int_equal(info->site_count, RUN_SITES);
    assert_string_equal(info->sites[2].name, "main:rdi");
    assert_true(info->sites[0].module == NO_MODULE && info->sites[2].module == 0);
    assert_true(info->sites[2].kind == SITE_PROBE && info->sites[2].address == 0x1002 &&
                info->sites[2].period == 3);
    size_t count;
    const struct symbol *symbols = trace_symbols(run.sample->trace, 0, &count);
    assert_int_equal(count, 2);
    assert_string_equal(symbols[1].name, "total");
    assert_true(symbols[1].address == 0x8000 && symbols[0].is_function && !symbols[1].is_function);
    random_run_free(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back),
        cmocka_unit_test(accesses_come_back_in_batches),
        cmocka_unit_test(steps_and_blocks_come_back),
        cmocka_unit_test(events_come_back_alone),
        cmocka_unit_test(stretches_come_back_from_the_index),
        cmocka_unit_test(seeking_gives_the_same_rows_and_times),
        cmocka_unit_test(verify_accepts_them),
        cmocka_unit_test(the_portable_loops_write_and_read_the_same),
        cmocka_unit_test(hurried_chunks_come_back_and_are_larger),
        cmocka_unit_test(only_fast_compression_hurries),
        cmocka_unit_test(without_compression_a_steady_pointer_takes_a_byte_a_value),
        cmocka_unit_test(a_hint_from_an_earlier_chunk_suits_any_column),
        cmocka_unit_test(a_block_is_not_needed_after_a_flush),
        cmocka_unit_test(a_pointer_that_follows_another_costs_next_to_nothing),
        cmocka_unit_test(a_pointer_comes_to_follow_one_of_the_sixteen_values_before),
        cmocka_unit_test(a_large_chunk_comes_back),
        cmocka_unit_test(a_chunk_may_touch_more_than_65536_blocks),
        cmocka_unit_test(a_moved_block_costs_only_a_reference),
        cmocka_unit_test(a_thread_knows_its_creator_and_its_stack),
        cmocka_unit_test(metadata_comes_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

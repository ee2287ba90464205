/* Values that a recorder passes to a live reader through shared memory. */
#include "sample.h"
#include "trace/read/live.h"
#include "trace/write/encoder.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CHUNKS = 20, RECORDS = 30000 };

static unsigned count_free(struct shared_values *shared_values)
{
    uint64_t *values = shared_values_take(shared_values);
    unsigned count = values ? 1 + count_free(shared_values) : 0;
    shared_values_release(shared_values, values);
    return count;
}

static uint64_t address_of(uint64_t instr)
{
    return instr * instr;
}

static struct sample *record(struct shared_values *shared_values)
{
    struct sample *sample = sample_new(COMPRESSION_NONE, 1);
    sample->encoder = encoder_new(COMPRESSION_NONE);
    encoder_share_values(sample->encoder, shared_values);
    uint32_t id = sample_add_straight_block(sample, 0x1000, 1, OPS(LOAD(0, RAX), ACCESS(0, READ, RAX, 8)));
    for (uint64_t chunk = 0; chunk < CHUNKS; chunk++) {
        sample_log_state(sample, chunk + 1);
        for (uint64_t i = 0; i < RECORDS; i++)
            sample_log_block(sample, id, VALUES(address_of(chunk * RECORDS + i)));
        assert_true(sample_end_chunk(sample, 0));
    }
    sample_finish(sample);
    return sample;
}

/* Returns the number of accesses in the chunks that can be read. */
static uint64_t follow(const struct sample *sample, struct shared_values *shared_values)
{
    int fd = memfd_create("stream", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, sample->bytes, sample->size_bytes, 0), sample->size_bytes);
    struct trace *trace = trace_follow(fd, shared_values, "input", NULL);
    struct decoder *decoder = decoder_new(trace);
    g_autofree struct access_batch *batch = g_new(struct access_batch, 1);
    uint64_t count = 0;
    for (const struct chunk *chunk; trace_advance(trace, &chunk);) {
        if (!chunk)
            continue;
        for (decoder_load(decoder, chunk, DECODE_ACCESSES, NULL); decoder_accesses(decoder, batch);
             count += batch->count) {
            for (size_t i = 0; i < batch->count; i++)
                assert_int_equal(batch->address[i], address_of(batch->instr[i]));
        }
        trace_release(trace, chunk);
    }
    decoder_free(decoder);
    trace_close(trace);
    return count;
}

TEST(values_are_shared_while_there_is_room_and_then_coded)
{
    struct shared_values *shared_values = shared_values_new();
    unsigned all = count_free(shared_values);
    assert_in_range(all, 1, CHUNKS - 1);
    struct sample *sample = record(shared_values);
    assert_int_equal(count_free(shared_values), 0);
    assert_int_equal(follow(sample, NULL), (CHUNKS - all) * RECORDS);
    assert_int_equal(follow(sample, shared_values), CHUNKS * RECORDS);
    assert_int_equal(count_free(shared_values), all);
    sample_free(sample);
    shared_values_free(shared_values);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_shared_while_there_is_room_and_then_coded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

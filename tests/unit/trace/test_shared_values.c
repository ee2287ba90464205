/* Values that a recorder lends to a live reader. */
#include "sample.h"
#include "trace/read/live.h"
#include "trace/write/encoder.h"
#include "unit.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CHUNKS = 20, RECORDS = 30000 };

static unsigned count_free(struct loans *loans)
{
    uint64_t *values = loans_take(loans);
    unsigned count = values ? 1 + count_free(loans) : 0;
    loans_give_back(loans, values);
    return count;
}

static uint64_t address_of(uint64_t instr)
{
    return instr * instr;
}

static struct sample *record(struct loans *loans)
{
    struct sample *sample = sample_new(COMPRESSION_NONE, 1);
    sample->encoder = encoder_new(COMPRESSION_NONE);
    encoder_lend(sample->encoder, loans);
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
static uint64_t follow(const struct sample *sample, struct loans *loans)
{
    int fd = memfd_create("stream", MFD_CLOEXEC);
    assert_int_equal(pwrite(fd, sample->bytes, sample->size_bytes, 0), sample->size_bytes);
    struct trace *trace = trace_follow(fd, loans, "input", NULL);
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

TEST(chunks_are_lent_while_there_is_room_and_then_coded)
{
    struct loans *loans = loans_new();
    unsigned all = count_free(loans);
    assert_in_range(all, 1, CHUNKS - 1);
    struct sample *sample = record(loans);
    assert_int_equal(count_free(loans), 0);
    assert_int_equal(follow(sample, NULL), (CHUNKS - all) * RECORDS);
    assert_int_equal(follow(sample, loans), CHUNKS * RECORDS);
    assert_int_equal(count_free(loans), all);
    sample_free(sample);
    loans_free(loans);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(chunks_are_lent_while_there_is_room_and_then_coded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

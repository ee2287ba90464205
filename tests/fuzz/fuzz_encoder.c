/* The input is a raw log. Whatever the encoder keeps of it makes a sound trace. */
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct encoder *encoder; /* Kept, as the recorder keeps it, so that stale state would show. */
    if (!encoder)
        encoder = encoder_new(COMPRESSION_FAST);
    choose_extensions(size);
    g_autofree uint8_t *log = g_malloc0(size + LOG_READ_SLACK);
    memcpy(log, data, size);

    struct sample *sample = sample_with_fixed_blocks();
    encoder_scan(encoder, log, size, sample_lookup, sample);
    struct encoded_chunk *chunk = encoder_finish(encoder);
    if (chunk)
        writer_add_chunk(sample->writer, 0, chunk);
    encoded_chunk_free(chunk);
    finish_and_check(sample);
    sample_free(sample);
    return 0;
}

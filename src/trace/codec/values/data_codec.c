#include "trace/codec/values/data_codec.h"

#include "trace/file/section.h"

struct data_writer data_start(struct data_codec *codec, size_t log_bytes)
{
    size_t word_count = log_bytes / LOG_VALUE_BYTES + BLOCK_MAX_VALUES;
    return (struct data_writer){
        buffer_as_array(&codec->word_masks.contents, word_count * sizeof(uint16_t) + DATA_SLACK_BYTES, 1),
        buffer_as_array(&codec->byte_masks.contents, word_count + DATA_SLACK_BYTES, 1),
        buffer_as_array(&codec->bytes.contents, word_count * LOG_VALUE_BYTES + DATA_SLACK_BYTES, 1)};
}

/* zstd's time goes by what it puts out, so it is quick only on what shrinks much. In a hurry, the rest is
 * quicker to write as it is. */
static void put_section(const struct data_codec *codec, struct buffer *body, unsigned tag,
                        struct data_section *section, const uint8_t *end, int level)
{
    enum { WORTHWHILE_RATIO = 6, CHUNKS_A_TRIAL = 32 };
    struct buffer *contents = &section->contents;
    contents->size = (size_t)(end - contents->bytes);
    if (codec->hurries && section->hurried_left > 0) {
        section->hurried_left--;
        section_put(body, tag, contents, 0);
        return;
    }
    size_t before = body->size;
    section_put(body, tag, contents, codec->hurries ? SECTION_HURRIED_DATA_LEVEL : level);
    section->hurried_left = (body->size - before) * WORTHWHILE_RATIO > contents->size ? CHUNKS_A_TRIAL : 0;
}

void data_finish(struct data_codec *codec, struct data_writer writer, int level, struct buffer *body)
{
    put_section(codec, body, SECTION_WORD_MASKS, &codec->word_masks, writer.word_masks, level);
    put_section(codec, body, SECTION_BYTE_MASKS, &codec->byte_masks, writer.byte_masks, level);
    put_section(codec, body, SECTION_DATA_BYTES, &codec->bytes, writer.bytes, level);
}

struct data_sections {
    struct cursor word_masks, byte_masks, bytes;
};

static void read_changes(struct data_sections *in, unsigned word_count, struct data_history *history)
{
    unsigned mask = cursor_byte(&in->word_masks);
    mask |= (unsigned)cursor_byte(&in->word_masks) << 8;
    in->word_masks.failed |= mask >> word_count != 0;
    for (; mask; mask &= mask - 1) {
        uint64_t change = 0;
        for (unsigned bytes = cursor_byte(&in->byte_masks); bytes; bytes &= bytes - 1)
            change |= (uint64_t)cursor_byte(&in->bytes) << 8 * __builtin_ctz(bytes);
        uint64_t *word = &history->words[__builtin_ctz(mask)];
        *word = data_add(*word, change);
    }
}

const uint64_t *data_decode(struct data_codec *codec, struct cursor body, const struct records *records)
{
    uint64_t word_count = 0;
    for (uint32_t i = 0; i < records->edge_count; i++)
        word_count += (uint64_t)records->edges[i].runs * edge_data_words(&records->edges[i]);
    if (word_count > CHUNK_MAX_VALUES)
        return NULL;
    struct data_sections in = {
        section_get(body, SECTION_WORD_MASKS, CHUNK_MAX_SECTION_BYTES, &codec->word_masks.contents),
        section_get(body, SECTION_BYTE_MASKS, CHUNK_MAX_SECTION_BYTES, &codec->byte_masks.contents),
        section_get(body, SECTION_DATA_BYTES, CHUNK_MAX_SECTION_BYTES, &codec->bytes.contents)};
    struct data_history *histories =
        buffer_as_array(&codec->histories, records->slot_count, sizeof *histories);
    memset(histories, 0, records->slot_count * sizeof *histories);
    uint64_t *words = buffer_as_array(&codec->words, word_count + VALUES_SLACK, sizeof *words), *next = words;
    for (uint32_t step = 0; step < records->step_count; step++) {
        const struct edge *edge = &records->edges[records->steps[step]];
        if (!edge->data_bytes)
            continue;
        read_changes(&in, edge_data_words(edge), &histories[edge->slot]);
        memcpy(next, &histories[edge->slot], sizeof *histories);
        next += edge_data_words(edge);
    }
    return cursor_finished(&in.word_masks) && cursor_finished(&in.byte_masks) && cursor_finished(&in.bytes)
               ? words
               : NULL;
}

void data_codec_free(struct data_codec *codec)
{
    struct buffer *buffers[] = {&codec->word_masks.contents, &codec->byte_masks.contents,
                                &codec->bytes.contents, &codec->histories, &codec->words};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        buffer_free(buffers[i]);
}

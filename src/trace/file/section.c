#include "trace/file/section.h"

#include <zstd.h>

#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define WORTH_COMPRESSING_BYTES UINT32_MAX /* A fuzzer's seeds must be open to its changes. */
#else
#define WORTH_COMPRESSING_BYTES 64
#endif

/* Setting a context up costs more than compressing a small section, so each thread keeps its own. */
struct contexts {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    struct buffer packed;
};

static void contexts_free(void *data)
{
    struct contexts *contexts = data;
    ZSTD_freeCCtx(contexts->compressor);
    ZSTD_freeDCtx(contexts->decompressor);
    buffer_free(&contexts->packed);
    g_free(contexts);
}

static struct contexts *thread_contexts(void)
{
    static GPrivate key = G_PRIVATE_INIT(contexts_free);
    struct contexts *contexts = g_private_get(&key);
    if (!contexts) {
        contexts = g_new0(struct contexts, 1);
        contexts->compressor = ZSTD_createCCtx();
        contexts->decompressor = ZSTD_createDCtx();
        g_assert(contexts->compressor && contexts->decompressor);
        g_private_set(&key, contexts);
    }
    return contexts;
}

/* From SECTION_THOROUGH_LEVEL on. Each zstd block has a Huffman table of its own. */
static const struct tuning {
    int level, strategy, min_match, search_log, hash_log, chain_log; /* 0 leaves one to the level. */
    size_t block_bytes;
} tunings[] = {
    {9, ZSTD_lazy2, 4, 5, 18, 0, UINT32_MAX},
    {9, ZSTD_lazy2, 4, 5, 18, 0, 32 << 10},
    {9, ZSTD_lazy, 4, 4, 17, 0, 32 << 10},
    {1, ZSTD_dfast, 6, 0, 15, 14, UINT32_MAX},
};

/* Returns the size of the result, or that of the contents if it fails. */
static size_t compress_tuned(ZSTD_CCtx *compressor, ZSTD_outBuffer out, const struct buffer *contents,
                             const struct tuning *tuning)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, tuning->level);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_strategy, tuning->strategy);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, tuning->min_match);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_searchLog, tuning->search_log);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, tuning->hash_log);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_chainLog, tuning->chain_log);
    ZSTD_CCtx_setPledgedSrcSize(compressor, contents->size);
    for (ZSTD_inBuffer in = {contents->bytes, 0, 0}; in.size < contents->size;) {
        in.size = MIN(in.size + tuning->block_bytes, contents->size);
        if (ZSTD_compressStream2(compressor, &out, &in, in.size < contents->size ? ZSTD_e_flush : ZSTD_e_end))
            return contents->size;
    }
    return out.pos;
}

/* The result is valid until this thread's next call, and NULL if it would be no smaller. */
static const struct buffer *compress(const struct buffer *contents, int level)
{
    if (level == 0 || contents->size < WORTH_COMPRESSING_BYTES)
        return NULL;
    struct contexts *contexts = thread_contexts();
    size_t bound = ZSTD_compressBound(contents->size);
    void *out = buffer_as_array(&contexts->packed, bound, 1);
    size_t size =
        level >= SECTION_THOROUGH_LEVEL
            ? compress_tuned(contexts->compressor, (ZSTD_outBuffer){out, bound, 0}, contents,
                             &tunings[level - SECTION_THOROUGH_LEVEL])
            : ZSTD_compressCCtx(contexts->compressor, out, bound, contents->bytes, contents->size, level);
    if (ZSTD_isError(size) || size >= contents->size)
        return NULL;
    contexts->packed.size = size;
    return &contexts->packed;
}

void section_put(struct buffer *body, unsigned tag, const struct buffer *contents, int level)
{
    if (contents->size == 0)
        return;
    const struct buffer *packed = compress(contents, level);
    const struct buffer *stored = packed ? packed : contents;
    buffer_put_number(body, tag);
    buffer_put_number(body, contents->size);
    buffer_put_number(body, stored->size);
    buffer_put(body, stored->bytes, stored->size);
}

static struct cursor unpack(struct cursor stored, size_t size_bytes, struct buffer *storage)
{
    uint8_t *out = buffer_as_array(storage, size_bytes + SECTION_SLACK_BYTES, 1);
    bool sound = true;
    if (cursor_left(&stored) == size_bytes)
        memcpy(out, stored.at, size_bytes);
    else
        sound = ZSTD_decompressDCtx(thread_contexts()->decompressor, out, size_bytes, stored.at,
                                    cursor_left(&stored)) == size_bytes;
    storage->size = sound ? size_bytes : 0;
    return (struct cursor){.at = out, .end = out + storage->size, .failed = !sound};
}

struct cursor section_get(struct cursor body, unsigned tag, size_t limit_bytes, struct buffer *storage)
{
    while (cursor_left(&body) && !body.failed) {
        uint64_t found = cursor_number(&body);
        uint64_t size_bytes = cursor_at_most(&body, found == tag ? limit_bytes : UINT64_MAX);
        struct cursor stored = cursor_take(&body, cursor_at_most(&body, size_bytes));
        if (found == tag && !body.failed)
            return unpack(stored, size_bytes, storage);
    }
    struct cursor empty = unpack(cursor_over(NULL, 0), 0, storage);
    empty.failed = body.failed;
    return empty;
}

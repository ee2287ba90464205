#include "export/simulators/sink.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

enum { GZIP_LEVEL = 3, GZIP_WINDOW = 15 + 16, GZIP_MEMORY = 8, XZ_PRESET = 1, PACKED_BYTES = 1 << 16 };

const struct packer packers[PACKINGS] = {
    [PACKING_GZIP] = {"gz", "gzip"},
    [PACKING_XZ] = {"xz", "xz"},
    [PACKING_ZSTD] = {"zst", "zstd"},
    [PACKING_BZIP2] = {"bz2", "bzip2"},
};

struct sink {
    const struct export_host *host;
    void *file;
    enum packing packing;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_CCtx *zstd;
};

enum packing packing_of_name(const char *name)
{
    enum packing packing = PACKINGS - 1;
    while (packing != PACKING_NONE && !g_str_has_suffix(name, packers[packing].ending))
        packing--;
    return packing;
}

/* Like GLib's allocator, it gives up when memory runs out. */
static void require(bool success)
{
    if (!success)
        g_error("no memory left for compressing");
}

struct sink *sink_open(const struct export_host *host, const char *name, enum packing packing, GError **error)
{
    g_assert(packing != PACKING_BZIP2);
    void *file = export_open(host, name, error);
    if (!file)
        return NULL;
    struct sink *sink = g_new(struct sink, 1);
    *sink = (struct sink){.host = host, .file = file, .packing = packing};
    if (packing == PACKING_GZIP)
        require(deflateInit2(&sink->gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                             Z_DEFAULT_STRATEGY) == Z_OK);
    else if (packing == PACKING_XZ)
        require(lzma_easy_encoder(&sink->xz, XZ_PRESET, LZMA_CHECK_CRC32) == LZMA_OK);
    else if (packing == PACKING_ZSTD)
        require((sink->zstd = ZSTD_createCCtx()) != NULL);
    return sink;
}

/* Packs until `in` is used up or `out` is full. Returns whether the file's end has been written. */
static bool pack(struct sink *sink, ZSTD_inBuffer *in, ZSTD_outBuffer *out, bool is_last)
{
    const uint8_t *next = (const uint8_t *)in->src + in->pos;
    if (sink->packing == PACKING_GZIP) {
        z_stream *gzip = &sink->gzip;
        gzip->next_in = next;
        gzip->avail_in = (uInt)(in->size - in->pos);
        gzip->next_out = out->dst;
        gzip->avail_out = (uInt)out->size;
        int status = deflate(gzip, is_last ? Z_FINISH : Z_NO_FLUSH);
        in->pos = in->size - gzip->avail_in;
        out->pos = out->size - gzip->avail_out;
        return status == Z_STREAM_END;
    }
    if (sink->packing == PACKING_XZ) {
        lzma_stream *xz = &sink->xz;
        xz->next_in = next;
        xz->avail_in = in->size - in->pos;
        xz->next_out = out->dst;
        xz->avail_out = out->size;
        lzma_ret status = lzma_code(xz, is_last ? LZMA_FINISH : LZMA_RUN);
        require(status != LZMA_MEM_ERROR);
        in->pos = in->size - xz->avail_in;
        out->pos = out->size - xz->avail_out;
        return status == LZMA_STREAM_END;
    }
    size_t left = ZSTD_compressStream2(sink->zstd, out, in, is_last ? ZSTD_e_end : ZSTD_e_continue);
    require(!ZSTD_isError(left));
    return is_last && left == 0;
}

static bool write_packed(struct sink *sink, ZSTD_inBuffer in, bool is_last)
{
    uint8_t packed[PACKED_BYTES];
    for (bool has_ended = false; is_last ? !has_ended : in.pos < in.size;) {
        ZSTD_outBuffer out = {packed, sizeof packed, 0};
        has_ended = pack(sink, &in, &out, is_last);
        if (!sink->host->write(sink->file, (const char *)packed, out.pos))
            return false;
    }
    return true;
}

bool sink_write(struct sink *sink, const void *bytes, size_t size_bytes)
{
    if (sink->packing == PACKING_NONE)
        return sink->host->write(sink->file, bytes, size_bytes);
    return write_packed(sink, (ZSTD_inBuffer){bytes, size_bytes, 0}, false);
}

bool sink_close(struct sink *sink, GError **error)
{
    if (sink->packing != PACKING_NONE)
        write_packed(sink, (ZSTD_inBuffer){"", 0, 0}, true);
    deflateEnd(&sink->gzip);
    lzma_end(&sink->xz);
    ZSTD_freeCCtx(sink->zstd);
    bool closed = export_close(sink->host, sink->file, error);
    g_free(sink);
    return closed;
}

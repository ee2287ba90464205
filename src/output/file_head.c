/* file_head.c: each decompressor runs once, over the start of the file, and may stop at any error. */
#include "output/file_head.h"

#define ZLIB_CONST
#include <glib.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

enum {
    INPUT_BYTES = 2 * ZSTD_BLOCKSIZE_MAX, /* zstd gives nothing before it has a whole block. */
    GZIP_WINDOW = 15 + 16,
    XZ_MEMORY_BYTES = 1 << 27
};

static void from_gzip(const uint8_t *input, size_t size_bytes, struct file_head *head)
{
    z_stream stream = {.next_in = input,
                       .avail_in = (uInt)size_bytes,
                       .next_out = head->bytes,
                       .avail_out = FILE_HEAD_BYTES};
    if (inflateInit2(&stream, GZIP_WINDOW) == Z_OK)
        inflate(&stream, Z_SYNC_FLUSH);
    head->size_bytes = stream.total_out;
    inflateEnd(&stream);
}

static void from_xz(const uint8_t *input, size_t size_bytes, struct file_head *head)
{
    lzma_stream stream = {
        .next_in = input, .avail_in = size_bytes, .next_out = head->bytes, .avail_out = FILE_HEAD_BYTES};
    if (lzma_stream_decoder(&stream, XZ_MEMORY_BYTES, 0) == LZMA_OK &&
        lzma_code(&stream, LZMA_RUN) <= LZMA_STREAM_END)
        head->size_bytes = stream.total_out;
    lzma_end(&stream);
}

static void from_zstd(const uint8_t *input, size_t size_bytes, struct file_head *head)
{
    ZSTD_DCtx *context = ZSTD_createDCtx();
    ZSTD_outBuffer out = {head->bytes, FILE_HEAD_BYTES, 0};
    if (context)
        ZSTD_decompressStream(context, &out, &(ZSTD_inBuffer){input, size_bytes, 0});
    head->size_bytes = out.pos;
    ZSTD_freeDCtx(context);
}

static const struct {
    const char *magic;
    void (*decompress)(const uint8_t *input, size_t size_bytes, struct file_head *head);
} compressions[] = {{"\x1f\x8b", from_gzip}, {"\3757zXZ", from_xz}, {"\x28\xb5\x2f\xfd", from_zstd}};

void file_head_read(int fd, struct file_head *head)
{
    g_autofree uint8_t *input = g_malloc0(INPUT_BYTES);
    ssize_t count = pread(fd, input, INPUT_BYTES, 0);
    size_t size_bytes = count > 0 ? (size_t)count : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(compressions); i++) {
        if (memcmp(input, compressions[i].magic, strlen(compressions[i].magic)) == 0) {
            *head = (struct file_head){.was_compressed = true};
            compressions[i].decompress(input, size_bytes, head);
            return;
        }
    }
    *head = (struct file_head){.size_bytes = MIN(size_bytes, FILE_HEAD_BYTES)};
    memcpy(head->bytes, input, head->size_bytes);
}

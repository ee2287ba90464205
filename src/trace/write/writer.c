/* writer.c: two locks. `file_lock` orders frames, and is held across compression of blocks and across writes.
 * `queue_lock` guards only the queue of blocks, and is never held for longer than an append. */
#include "trace/write/writer.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/uio.h>
#include <unistd.h>

#include "trace/codec/block_codec.h"
#include "trace/codec/records.h"
#include "trace/file/frame.h"
#include "trace/file/section.h"
#include "trace/write/encoded_chunk.h"
#include "trace/write/flight.h"

enum { TABLES_LEVEL = 3 };

struct writer {
    GMutex file_lock;
    int fd;
    frame_sink *sink; /* In place of `fd`, or NULL. */
    void *sink_context;
    atomic_int error;
    atomic_uint_least64_t size_bytes;
    struct buffer head; /* Of the frame being made. */
    struct buffer index;
    struct block_packer *packer;
    struct flight *flight; /* It takes chunks and the ends of threads; or NULL. */
    uint32_t image_count, module_count, site_count;
    GArray *thread_instructions; /* Of uint64_t: how many each thread's chunks hold. */

    GMutex queue_lock;
    GPtrArray *queue; /* Of blocks; borrowed. */
    uint32_t block_count;
};

static const struct buffer no_body;

static void write_parts(struct writer *writer, struct iovec *parts, int count)
{
    while (count > 0 && !writer->error) {
        ssize_t written = writev(writer->fd, parts, count);
        if (written <= 0) {
            if (written == 0 || errno != EINTR)
                writer->error = written == 0 ? EIO : errno;
            continue;
        }
        writer->size_bytes += (uint64_t)written;
        for (; count > 0 && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count > 0)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
}

static void pass_parts(struct writer *writer, const struct iovec *parts, int count, bool is_chunk)
{
    if (!writer->error)
        writer->error = writer->sink(writer->sink_context, parts, count, is_chunk);
    for (int i = 0; i < count; i++)
        writer->size_bytes += parts[i].iov_len;
}

/* Writes a frame with the pending head, and empties that. */
static void write_frame(struct writer *writer, enum frame_kind kind, const struct buffer *body)
{
    uint8_t header[FRAME_HEADER_BYTES];
    frame_make_header(header, kind, &writer->head, body);
    struct iovec parts[] = {
        {header, sizeof header}, {writer->head.bytes, writer->head.size}, {body->bytes, body->size}};
    if (writer->sink) {
        pass_parts(writer, parts, G_N_ELEMENTS(parts), kind == FRAME_CHUNK);
        writer->head.size = 0;
        return;
    }
    uint64_t start = writer->size_bytes;
    write_parts(writer, parts, G_N_ELEMENTS(parts));
    if (!writer->error)
        frame_put_entry(&writer->index, kind, &writer->head, body->size);
    else if (writer->size_bytes > start && ftruncate(writer->fd, (off_t)start) == 0)
        writer->size_bytes = start; /* A full disk leaves whole frames. */
    writer->head.size = 0;
}

/* These two bracket the making of a frame. */
static struct buffer *begin_frame(struct writer *writer)
{
    g_mutex_lock(&writer->file_lock);
    return &writer->head;
}

static void end_frame(struct writer *writer, enum frame_kind kind, const struct buffer *body)
{
    write_frame(writer, kind, body);
    g_mutex_unlock(&writer->file_lock);
}

static void write_recording(struct writer *writer, const struct recording *recording)
{
    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, recording->detail);
    buffer_put_number(head, recording->start_ticks);
    buffer_put_number(head, recording->start_unix_ns);
    buffer_put_string(head, recording->producer);
    buffer_put_string(head, recording->processor);
    buffer_put_number(head, recording->xstate.enabled);
    buffer_put_number(head, recording->xstate.aligned);
    for (unsigned i = 0; i < G_N_ELEMENTS(recording->xstate.size); i++) {
        if (recording->xstate.enabled >> i & 1) {
            buffer_put_number(head, recording->xstate.offset[i]);
            buffer_put_number(head, recording->xstate.size[i]);
        }
    }
    buffer_put_number(head, recording->has_windows);
    buffer_put_number(head, recording->is_packed);
    end_frame(writer, FRAME_RECORDING, &no_body);
}

static struct writer *writer_new(int fd, frame_sink *sink, void *context, const struct recording *recording)
{
    struct writer *writer = g_new0(struct writer, 1);
    g_mutex_init(&writer->file_lock);
    g_mutex_init(&writer->queue_lock);
    writer->fd = fd;
    writer->sink = sink;
    writer->sink_context = context;
    writer->packer = block_packer_new();
    writer->thread_instructions = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    writer->queue = g_ptr_array_new();

    uint8_t header[FILE_HEADER_BYTES] = FILE_MAGIC;
    store_u32(header + FILE_MAGIC_BYTES, TRACE_FORMAT_VERSION);
    struct iovec part = {header, sizeof header};
    if (sink)
        pass_parts(writer, &part, 1, false);
    else
        write_parts(writer, &part, 1);
    write_recording(writer, recording);
    return writer;
}

struct writer *writer_open(int fd, const struct recording *recording)
{
    return writer_new(fd, NULL, NULL, recording);
}

struct writer *writer_open_live(frame_sink *sink, void *context, const struct recording *recording)
{
    return writer_new(-1, sink, context, recording);
}

void writer_add_settled(struct writer *writer, uint64_t ticks)
{
    if (writer->flight) /* Earlier chunks are still to come. */
        return;
    buffer_put_number(begin_frame(writer), ticks);
    end_frame(writer, FRAME_SETTLED, &no_body);
}

void writer_add_clock(struct writer *writer, uint64_t ticks, uint64_t elapsed_ns)
{
    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, ticks);
    buffer_put_number(head, elapsed_ns);
    end_frame(writer, FRAME_CLOCK, &no_body);
}

void writer_keep_last(struct writer *writer, uint64_t size_bytes, enum compression compression)
{
    g_assert(writer->image_count == 0);
    writer->flight = flight_new(size_bytes, compression);
}

uint32_t writer_add_image(struct writer *writer, const struct image_start *image)
{
    struct buffer *head = begin_frame(writer);
    uint32_t id = writer->image_count++;
    buffer_put_number(head, id);
    buffer_put_number(head, (uint32_t)(image->parent + 1));
    buffer_put_number(head, image->origin);
    buffer_put_number(head, (uint32_t)image->pid);
    buffer_put_number(head, (uint32_t)image->ppid);
    buffer_put_number(head, image->ticks);
    buffer_put_string(head, image->exe);
    size_t count = 0;
    while (image->argv && image->argv[count])
        count++;
    buffer_put_number(head, count);
    for (size_t i = 0; i < count; i++)
        buffer_put_string(head, image->argv[i]);
    if (writer->flight)
        flight_add_image(writer->flight, image);
    end_frame(writer, FRAME_IMAGE, &no_body);
    return id;
}

void writer_end_image(struct writer *writer, uint32_t image, const struct image_end *end)
{
    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, image);
    buffer_put_number(head, end->ending);
    buffer_put_number(head, (uint32_t)end->code);
    buffer_put_number(head, end->ticks);
    end_frame(writer, FRAME_IMAGE_END, &no_body);
}

uint32_t writer_add_thread(struct writer *writer, const struct thread_start *thread)
{
    struct buffer *head = begin_frame(writer);
    uint32_t id = writer->thread_instructions->len;
    g_array_set_size(writer->thread_instructions, id + 1);
    buffer_put_number(head, id);
    buffer_put_number(head, thread->image);
    buffer_put_number(head, (uint32_t)thread->tid);
    buffer_put_number(head, thread->ticks);
    buffer_put_number(head, (uint32_t)(thread->creator + 1));
    buffer_put_number(head, thread->serial);
    buffer_put_number(head, thread->stack_start);
    buffer_put_number(head, thread->stack_end);
    if (writer->flight)
        flight_add_thread(writer->flight, thread);
    end_frame(writer, FRAME_THREAD, &no_body);
    return id;
}

void writer_end_thread(struct writer *writer, uint32_t thread, uint64_t ticks)
{
    struct buffer *head = begin_frame(writer);
    if (writer->flight) {
        flight_end_thread(writer->flight, thread, ticks);
        g_mutex_unlock(&writer->file_lock);
        return;
    }
    buffer_put_number(head, thread);
    buffer_put_number(head, ticks);
    end_frame(writer, FRAME_THREAD_END, &no_body);
}

uint32_t writer_add_module(struct writer *writer, const struct module *module)
{
    g_assert(module->build_id_bytes <= sizeof module->build_id);
    struct buffer *head = begin_frame(writer);
    uint32_t id = writer->module_count++;
    buffer_put_number(head, id);
    buffer_put_string(head, module->path);
    buffer_put_number(head, module->build_id_bytes);
    buffer_put(head, module->build_id, module->build_id_bytes);
    buffer_put_number(head, module->start);
    buffer_put_number(head, module->end);
    end_frame(writer, FRAME_MODULE, &no_body);
    return id;
}

void writer_add_symbols(struct writer *writer, uint32_t module, const struct symbol *symbols, size_t count)
{
    struct buffer extents = {0}, names = {0}, body = {0};
    size_t kept = 0;
    for (uint64_t address = 0; kept < count; address = symbols[kept++].address) {
        const struct symbol *symbol = &symbols[kept];
        size_t room_bytes = SYMBOLS_MAX_SECTION_BYTES - MAX(names.size, extents.size);
        if (strlen(symbol->name) + sizeof(uint8_t[3][NUMBER_MAX_BYTES]) > room_bytes)
            break; /* Readers would refuse the whole table. */
        buffer_put_number(&extents, symbol->address - address);
        buffer_put_number(&extents, symbol->size);
        buffer_put_number(&extents, symbol->is_ifunc ? 2 : symbol->is_function);
        buffer_put_string(&names, symbol->name);
    }
    section_put(&body, SECTION_SYMBOL_EXTENTS, &extents, TABLES_LEVEL);
    section_put(&body, SECTION_SYMBOL_NAMES, &names, TABLES_LEVEL);

    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, module);
    buffer_put_number(head, kept);
    end_frame(writer, FRAME_SYMBOLS, &body);
    buffer_free(&extents);
    buffer_free(&names);
    buffer_free(&body);
}

void writer_add_mapping(struct writer *writer, const struct mapping *mapping)
{
    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, mapping->image);
    buffer_put_number(head, mapping->module);
    buffer_put_number(head, mapping->bias);
    buffer_put_number(head, mapping->ticks);
    buffer_put_number(head, mapping->loaded);
    end_frame(writer, FRAME_MAPPING, &no_body);
}

void writer_add_view_change(struct writer *writer, const struct view_change *change)
{
    const uint64_t fields[] = {change->image,           change->ticks,        change->kind,
                               change->address,         change->size,         change->offset,
                               change->object.device,   change->object.inode, change->object.birth_ns,
                               change->is_writable != 0};
    struct buffer *head = begin_frame(writer);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        buffer_put_number(head, fields[i]);
    end_frame(writer, FRAME_VIEW_CHANGE, &no_body);
}

uint32_t writer_add_site(struct writer *writer, const struct site *site)
{
    struct buffer *head = begin_frame(writer);
    uint32_t id = writer->site_count++;
    buffer_put_number(head, id);
    buffer_put_number(head, site->kind);
    buffer_put_string(head, site->name);
    buffer_put_number(head, (uint32_t)(site->module + 1));
    buffer_put_number(head, site->address);
    buffer_put_number(head, site->period);
    end_frame(writer, FRAME_SITE, &no_body);
    return id;
}

void writer_add_any_note(struct writer *writer, const struct note *note)
{
    struct buffer *head = begin_frame(writer);
    buffer_put_number(head, (uint32_t)(note->image + 1));
    buffer_put_number(head, note->ticks);
    buffer_put_string(head, note->text);
    buffer_put_number(head, note->kind);
    end_frame(writer, FRAME_NOTE, &no_body);
}

void writer_add_note(struct writer *writer, uint32_t image, uint64_t ticks, const char *text)
{
    writer_add_any_note(writer, &(struct note){image, ticks, text, NOTE_REMARK});
}

uint32_t writer_add_block(struct writer *writer, const struct block *block)
{
    g_mutex_lock(&writer->queue_lock);
    g_ptr_array_add(writer->queue, (void *)block);
    uint32_t id = writer->block_count++;
    g_mutex_unlock(&writer->queue_lock);
    return id;
}

static void write_packed_blocks(struct writer *writer)
{
    struct buffer body = {0};
    if (block_packer_finish(writer->packer, &writer->head, &body))
        write_frame(writer, FRAME_BLOCKS, &body);
    buffer_free(&body);
}

static void write_queued_blocks(struct writer *writer)
{
    gsize count;
    g_mutex_lock(&writer->queue_lock);
    void **blocks = g_ptr_array_steal(writer->queue, &count);
    g_mutex_unlock(&writer->queue_lock);
    for (gsize i = 0; i < count; i++) {
        if (block_packer_add(writer->packer, blocks[i]))
            write_packed_blocks(writer);
    }
    write_packed_blocks(writer);
    g_free(blocks);
}

void writer_flush_blocks(struct writer *writer)
{
    begin_frame(writer);
    write_queued_blocks(writer);
    g_mutex_unlock(&writer->file_lock);
}

void writer_add_chunk(struct writer *writer, uint32_t thread, const struct encoded_chunk *chunk)
{
    struct buffer *head = begin_frame(writer);
    write_queued_blocks(writer);
    g_assert(thread < writer->thread_instructions->len);
    if (writer->flight) {
        flight_add_chunk(writer->flight, thread, chunk);
        g_mutex_unlock(&writer->file_lock);
        return;
    }
    uint64_t *instructions = &g_array_index(writer->thread_instructions, uint64_t, thread);
    buffer_put_number(head, thread);
    buffer_put_number(head, CHUNK_CODEC);
    buffer_put_number(head, *instructions);
    buffer_put_number(head, chunk->counts.instructions);
    buffer_put_number(head, chunk->counts.reads);
    buffer_put_number(head, chunk->counts.writes);
    buffer_put_number(head, chunk->start_ticks);
    buffer_put_number(head, chunk->end_ticks - chunk->start_ticks);
    buffer_put_number(head, chunk->step_count);
    buffer_put_number(head, chunk->stretches.size);
    buffer_put(head, chunk->stretches.bytes, chunk->stretches.size);
    *instructions += chunk->counts.instructions;
    end_frame(writer, FRAME_CHUNK, &chunk->body);
}

void writer_add_lost(struct writer *writer, uint32_t thread, uint64_t instructions)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->file_lock);
    g_array_index(writer->thread_instructions, uint64_t, thread) += instructions;
}

uint64_t writer_size_bytes(struct writer *writer)
{
    return writer->size_bytes;
}

int writer_error(struct writer *writer)
{
    return writer->error;
}

static void write_index(struct writer *writer, bool complete)
{
    uint8_t end[END_HEAD_BYTES] = {[sizeof(uint64_t)] = complete};
    store_u64(end, writer->size_bytes);
    struct buffer body = {0};
    section_put(&body, SECTION_INDEX_ENTRIES, &writer->index, TABLES_LEVEL);
    write_frame(writer, FRAME_INDEX, &body);
    buffer_free(&body);
    buffer_put(&writer->head, end, sizeof end);
    write_frame(writer, FRAME_END, &no_body);
}

int writer_close(struct writer *writer, bool complete, uint64_t *size_bytes)
{
    if (writer->flight)
        flight_finish(g_steal_pointer(&writer->flight), writer);
    write_queued_blocks(writer);
    write_index(writer, complete);
    if (!writer->sink && close(writer->fd) != 0 && errno != EINTR && !writer->error)
        writer->error = errno;
    int error = writer->error;
    *size_bytes = writer->size_bytes;

    g_mutex_clear(&writer->file_lock);
    g_mutex_clear(&writer->queue_lock);
    buffer_free(&writer->head);
    buffer_free(&writer->index);
    block_packer_free(writer->packer);
    g_array_unref(writer->thread_instructions);
    g_ptr_array_unref(writer->queue);
    g_free(writer);
    return error;
}

#include "analysis/support/model_thread.h"

#include <string.h>

/* Large enough that the threads seldom wake each other, and small enough to stay in the caches. */
enum { BUFFERS = 6, BUFFER_BYTES = 256 << 10, ALIGNMENT = 8 };

/* Batches, with their columns in `bytes`. One with no batches ends the thread. */
struct batch_buffer {
    GArray *batches;
    char *bytes;
    size_t used;
};

struct model_thread {
    GAsyncQueue *full, *empty;
    void (*feed)(void *model, const struct batch *batch);
    void *model;
};

static void *receive(void *data)
{
    struct model_thread *thread = data;
    for (struct batch_buffer *buffer; (buffer = g_async_queue_pop(thread->full))->batches->len;) {
        for (unsigned i = 0; i < buffer->batches->len; i++)
            thread->feed(thread->model, &g_array_index(buffer->batches, struct batch, i));
        g_array_set_size(buffer->batches, 0);
        buffer->used = 0;
        g_async_queue_push(thread->empty, buffer);
    }
    return NULL;
}

static const void *copy_column(struct batch_buffer *buffer, const void *column, size_t size_bytes)
{
    if (!column)
        return NULL;
    void *copy = memcpy(buffer->bytes + buffer->used, column, size_bytes);
    buffer->used += (size_bytes + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    return copy;
}

#define COPY_COLUMN(column)                                                                                  \
    (batch.accesses.column =                                                                                 \
         copy_column(buffer, batch.accesses.column, batch.accesses.count * sizeof *batch.accesses.column))

static void pack(struct batch_buffer *buffer, struct batch batch)
{
    batch.accesses.pc = NULL;
    batch.flow.runs = NULL;
    batch.flow.run_count = 0;
    COPY_COLUMN(address);
    COPY_COLUMN(instr);
    COPY_COLUMN(size);
    COPY_COLUMN(kind);
    COPY_COLUMN(variant);
    COPY_COLUMN(kept);
    g_array_append_val(buffer->batches, batch);
}

/* With room to spare for alignment and for the batch itself. */
static size_t most_bytes(const struct batch *batch)
{
    return sizeof *batch + batch->accesses.count * 4 * sizeof(uint64_t);
}

static struct batch_buffer *send(struct model_thread *thread, struct batch_buffer *buffer)
{
    if (!buffer->batches->len)
        return buffer;
    g_async_queue_push(thread->full, buffer);
    return g_async_queue_pop(thread->empty);
}

/* The caller has one buffer, so all batches have been fed once the others are back. */
static void await_model(struct model_thread *thread)
{
    struct batch_buffer *others[BUFFERS - 1];
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        others[i] = g_async_queue_pop(thread->empty);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_async_queue_push(thread->empty, others[i]);
}

/* Returns an empty buffer. */
static struct batch_buffer *send_all(struct model_thread *thread, struct scan *scan, bool reads_code)
{
    enum { DIRECT_BATCHES = 1000 }; /* After one that cannot be copied, so that waits are rare. */
    struct batch_buffer *buffer = g_async_queue_pop(thread->empty);
    unsigned direct = 0;
    for (const struct batch *batch; (batch = scan_next(scan));) {
        if (batch->type == BATCH_EVENT)
            continue;
        if (batch->memory.views || reads_code) {
            if (!direct) {
                buffer = send(thread, buffer);
                await_model(thread);
            }
            direct = DIRECT_BATCHES;
        }
        if (direct) {
            direct--;
            thread->feed(thread->model, batch);
            continue;
        }
        if (buffer->used + most_bytes(batch) > BUFFER_BYTES)
            buffer = send(thread, buffer);
        g_assert(most_bytes(batch) <= BUFFER_BYTES);
        pack(buffer, *batch);
    }
    return send(thread, buffer);
}

void model_thread_run(struct scan *scan, bool reads_code,
                      void (*feed)(void *model, const struct batch *batch), void *model)
{
    struct model_thread thread = {g_async_queue_new(), g_async_queue_new(), feed, model};
    struct batch_buffer buffers[BUFFERS];
    for (size_t i = 0; i < BUFFERS; i++) {
        buffers[i] =
            (struct batch_buffer){g_array_new(false, false, sizeof(struct batch)), g_malloc(BUFFER_BYTES), 0};
        g_async_queue_push(thread.empty, &buffers[i]);
    }
    GThread *receiver = g_thread_new("model", receive, &thread);
    g_async_queue_push(thread.full, send_all(&thread, scan, reads_code));
    g_thread_join(receiver);
    for (size_t i = 0; i < BUFFERS; i++) {
        g_array_unref(buffers[i].batches);
        g_free(buffers[i].bytes);
    }
    g_async_queue_unref(thread.full);
    g_async_queue_unref(thread.empty);
}

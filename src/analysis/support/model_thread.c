#include "analysis/support/model_thread.h"

#include <string.h>

/* Large enough that the threads seldom wake each other, and small enough to stay in the caches. */
enum { PARCELS = 6, PARCEL_BYTES = 256 << 10, ALIGNMENT = 8 };

/* Batches, with their columns in `bytes`. One with no batches ends the relay. */
struct parcel {
    GArray *batches;
    char *bytes;
    size_t used;
};

struct relay {
    GAsyncQueue *full, *empty;
    void (*feed)(void *model, const struct batch *batch);
    void *model;
};

static void *receive(void *data)
{
    struct relay *relay = data;
    for (struct parcel *parcel; (parcel = g_async_queue_pop(relay->full))->batches->len;) {
        for (unsigned i = 0; i < parcel->batches->len; i++)
            relay->feed(relay->model, &g_array_index(parcel->batches, struct batch, i));
        g_array_set_size(parcel->batches, 0);
        parcel->used = 0;
        g_async_queue_push(relay->empty, parcel);
    }
    return NULL;
}

static const void *copy_column(struct parcel *parcel, const void *column, size_t size_bytes)
{
    if (!column)
        return NULL;
    void *copy = memcpy(parcel->bytes + parcel->used, column, size_bytes);
    parcel->used += (size_bytes + ALIGNMENT - 1) & -(size_t)ALIGNMENT;
    return copy;
}

#define COPY_COLUMN(column)                                                                                  \
    (batch.accesses.column =                                                                                 \
         copy_column(parcel, batch.accesses.column, batch.accesses.count * sizeof *batch.accesses.column))

static void pack(struct parcel *parcel, struct batch batch)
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
    g_array_append_val(parcel->batches, batch);
}

/* With room to spare for alignment and for the batch itself. */
static size_t most_bytes(const struct batch *batch)
{
    return sizeof *batch + batch->accesses.count * 4 * sizeof(uint64_t);
}

static struct parcel *send(struct relay *relay, struct parcel *parcel)
{
    if (!parcel->batches->len)
        return parcel;
    g_async_queue_push(relay->full, parcel);
    return g_async_queue_pop(relay->empty);
}

/* The caller has one parcel, so all batches have been fed once the others are back. */
static void await_model(struct relay *relay)
{
    struct parcel *others[PARCELS - 1];
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        others[i] = g_async_queue_pop(relay->empty);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_async_queue_push(relay->empty, others[i]);
}

/* Returns an empty parcel. */
static struct parcel *send_all(struct relay *relay, struct scan *scan, bool reads_code)
{
    enum { DIRECT_BATCHES = 1000 }; /* That follow one without a copy, so that waits are rare. */
    struct parcel *parcel = g_async_queue_pop(relay->empty);
    unsigned direct = 0;
    for (const struct batch *batch; (batch = scan_next(scan));) {
        if (batch->type == BATCH_EVENT)
            continue;
        if (batch->memory.views || reads_code) {
            if (!direct) {
                parcel = send(relay, parcel);
                await_model(relay);
            }
            direct = DIRECT_BATCHES;
        }
        if (direct) {
            direct--;
            relay->feed(relay->model, batch);
            continue;
        }
        if (parcel->used + most_bytes(batch) > PARCEL_BYTES)
            parcel = send(relay, parcel);
        g_assert(most_bytes(batch) <= PARCEL_BYTES);
        pack(parcel, *batch);
    }
    return send(relay, parcel);
}

void model_thread_run(struct scan *scan, bool reads_code,
                      void (*feed)(void *model, const struct batch *batch), void *model)
{
    struct relay relay = {g_async_queue_new(), g_async_queue_new(), feed, model};
    struct parcel parcels[PARCELS];
    for (size_t i = 0; i < PARCELS; i++) {
        parcels[i] =
            (struct parcel){g_array_new(false, false, sizeof(struct batch)), g_malloc(PARCEL_BYTES), 0};
        g_async_queue_push(relay.empty, &parcels[i]);
    }
    GThread *receiver = g_thread_new("model", receive, &relay);
    g_async_queue_push(relay.full, send_all(&relay, scan, reads_code));
    g_thread_join(receiver);
    for (size_t i = 0; i < PARCELS; i++) {
        g_array_unref(parcels[i].batches);
        g_free(parcels[i].bytes);
    }
    g_async_queue_unref(relay.full);
    g_async_queue_unref(relay.empty);
}

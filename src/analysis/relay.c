#include "analysis/relay.h"

#include <string.h>

/* Large enough that the threads seldom wake each other, and small enough to stay in the caches. */
enum { PARCELS = 6, PARCEL_BYTES = 256 << 10, ALIGNMENT = 8 };

/* Pieces, with their columns in `bytes`. One with no pieces ends the relay. */
struct parcel {
    GArray *pieces;
    char *bytes;
    size_t used;
};

struct relay {
    GAsyncQueue *full, *empty;
    void (*feed)(void *model, const struct piece *piece);
    void *model;
};

static void *receive(void *data)
{
    struct relay *relay = data;
    for (struct parcel *parcel; (parcel = g_async_queue_pop(relay->full))->pieces->len;) {
        for (unsigned i = 0; i < parcel->pieces->len; i++)
            relay->feed(relay->model, &g_array_index(parcel->pieces, struct piece, i));
        g_array_set_size(parcel->pieces, 0);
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

#define COPY_COLUMN(column, count)                                                                           \
    (piece.column = copy_column(parcel, piece.column, (count) * sizeof *piece.column))

static void pack(struct parcel *parcel, struct piece piece, bool with_pcs)
{
    piece.pc = with_pcs ? piece.pc : NULL;
    COPY_COLUMN(runs, piece.run_count);
    COPY_COLUMN(address, piece.access_count);
    COPY_COLUMN(pc, piece.access_count);
    COPY_COLUMN(access_instr, piece.access_count);
    COPY_COLUMN(size, piece.access_count);
    COPY_COLUMN(kind, piece.access_count);
    COPY_COLUMN(kept, piece.access_count);
    g_array_append_val(parcel->pieces, piece);
}

/* With room to spare for alignment and for the piece itself. */
static size_t most_bytes(const struct piece *piece)
{
    return sizeof *piece + piece->run_count * sizeof *piece->runs +
           piece->access_count * 4 * sizeof(uint64_t);
}

void relay_scan(struct scan *scan, bool with_pcs, void (*feed)(void *model, const struct piece *piece),
                void *model)
{
    struct relay relay = {g_async_queue_new(), g_async_queue_new(), feed, model};
    struct parcel parcels[PARCELS];
    for (size_t i = 0; i < PARCELS; i++) {
        parcels[i] =
            (struct parcel){g_array_new(false, false, sizeof(struct piece)), g_malloc(PARCEL_BYTES), 0};
        g_async_queue_push(relay.empty, &parcels[i]);
    }
    GThread *receiver = g_thread_new("model", receive, &relay);
    struct parcel *parcel = g_async_queue_pop(relay.empty);
    for (const struct piece *piece; (piece = scan_next(scan));) {
        if (piece->event)
            continue;
        if (parcel->pieces->len && parcel->used + most_bytes(piece) > PARCEL_BYTES) {
            g_async_queue_push(relay.full, parcel);
            parcel = g_async_queue_pop(relay.empty);
        }
        g_assert(most_bytes(piece) <= PARCEL_BYTES);
        pack(parcel, *piece, with_pcs);
    }
    if (parcel->pieces->len) {
        g_async_queue_push(relay.full, parcel);
        parcel = g_async_queue_pop(relay.empty);
    }
    g_async_queue_push(relay.full, parcel);
    g_thread_join(receiver);
    for (size_t i = 0; i < PARCELS; i++) {
        g_array_unref(parcels[i].pieces);
        g_free(parcels[i].bytes);
    }
    g_async_queue_unref(relay.full);
    g_async_queue_unref(relay.empty);
}

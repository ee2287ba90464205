#include "record/drain/live_sender.h"

#include <errno.h>
#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_QUEUED_CHUNKS = 4, MAX_UNANSWERED_CHUNKS = 4 };

#define BURST_US (200 * G_TIME_SPAN_MILLISECOND)

struct parcel {
    GByteArray *bytes;
    bool is_chunk;
};

struct outlet {
    int fd;
    GThread *sender;
    GMutex lock;
    GCond has_parcel, has_room;
    GQueue parcels;
    unsigned queued_chunks;
    int64_t open_until_us;
    bool closing, reader_gone;
};

static bool send_parcel(int fd, const struct parcel *parcel, unsigned *unanswered)
{
    if (parcel->is_chunk && ++*unanswered > MAX_UNANSWERED_CHUNKS) {
        char answers[MAX_UNANSWERED_CHUNKS];
        ssize_t count = recv(fd, answers, sizeof answers, 0);
        if (count <= 0)
            return false;
        *unanswered -= (unsigned)count;
    }
    for (size_t sent = 0; sent < parcel->bytes->len;) {
        ssize_t count = send(fd, parcel->bytes->data + sent, parcel->bytes->len - sent, MSG_NOSIGNAL);
        if (count < 0)
            return false;
        sent += (size_t)count;
    }
    return true;
}

/* NULL follows the last. */
static struct parcel *next_parcel(struct outlet *outlet, bool reader_gone)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
    outlet->reader_gone = reader_gone;
    while (!outlet->parcels.length && !outlet->closing)
        g_cond_wait(&outlet->has_parcel, &outlet->lock);
    struct parcel *parcel = g_queue_pop_head(&outlet->parcels);
    if (parcel && parcel->is_chunk && outlet->queued_chunks-- == MAX_QUEUED_CHUNKS)
        g_cond_broadcast(&outlet->has_room);
    return parcel;
}

static void *send_all(void *pointer)
{
    struct outlet *outlet = pointer;
    unsigned unanswered = 0;
    bool reader_gone = false;
    for (struct parcel *parcel; (parcel = next_parcel(outlet, reader_gone)); g_free(parcel)) {
        reader_gone = reader_gone || !send_parcel(outlet->fd, parcel, &unanswered);
        g_byte_array_unref(parcel->bytes);
    }
    return NULL;
}

struct outlet *outlet_new(int fd)
{
    struct outlet *outlet = g_new0(struct outlet, 1);
    outlet->fd = fd;
    g_mutex_init(&outlet->lock);
    g_cond_init(&outlet->has_parcel);
    g_cond_init(&outlet->has_room);
    outlet->sender = g_thread_new("outlet", send_all, outlet);
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    if (!outlet)
        return;
    g_mutex_lock(&outlet->lock);
    outlet->closing = true;
    g_cond_signal(&outlet->has_parcel);
    g_mutex_unlock(&outlet->lock);
    g_thread_join(outlet->sender);
    close(outlet->fd);
    g_cond_clear(&outlet->has_parcel);
    g_cond_clear(&outlet->has_room);
    g_mutex_clear(&outlet->lock);
    g_free(outlet);
}

int outlet_write(void *context, const struct iovec *parts, int count, bool is_chunk)
{
    struct outlet *outlet = context;
    struct parcel *parcel = g_new(struct parcel, 1);
    *parcel = (struct parcel){g_byte_array_new(), is_chunk};
    for (int i = 0; i < count; i++)
        g_byte_array_append(parcel->bytes, parts[i].iov_base, (guint)parts[i].iov_len);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
    g_queue_push_tail(&outlet->parcels, parcel);
    outlet->queued_chunks += is_chunk;
    g_cond_signal(&outlet->has_parcel);
    return outlet->reader_gone ? EPIPE : 0;
}

void outlet_wait(struct outlet *outlet)
{
    if (!outlet)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
    while (outlet->queued_chunks >= MAX_QUEUED_CHUNKS && g_get_monotonic_time() >= outlet->open_until_us)
        g_cond_wait(&outlet->has_room, &outlet->lock);
}

static void open_until(struct outlet *outlet, int64_t time_us)
{
    if (!outlet)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outlet->lock);
    outlet->open_until_us = MAX(outlet->open_until_us, time_us);
    g_cond_broadcast(&outlet->has_room);
}

void outlet_yield(struct outlet *outlet)
{
    open_until(outlet, g_get_monotonic_time() + BURST_US);
}

void outlet_open_wide(struct outlet *outlet)
{
    open_until(outlet, INT64_MAX);
}

#include "record/drain/live_sender.h"

#include <glib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_QUEUED_CHUNKS = 4, MAX_UNANSWERED_CHUNKS = 4 };

#define BURST_US (200 * G_TIME_SPAN_MILLISECOND)

struct queued_write {
    GByteArray *bytes;
    bool is_chunk;
};

struct live_sender {
    int fd;
    GThread *thread;
    GMutex lock;
    GCond has_queued, has_room;
    GQueue queue;
    unsigned queued_chunks;
    int64_t open_until_us;
    bool closing, reader_gone;
};

static bool send_queued(int fd, const struct queued_write *queued, unsigned *unanswered)
{
    if (queued->is_chunk && ++*unanswered > MAX_UNANSWERED_CHUNKS) {
        char answers[MAX_UNANSWERED_CHUNKS];
        ssize_t count = recv(fd, answers, sizeof answers, 0);
        if (count <= 0)
            return false;
        *unanswered -= (unsigned)count;
    }
    for (size_t sent = 0; sent < queued->bytes->len;) {
        ssize_t count = send(fd, queued->bytes->data + sent, queued->bytes->len - sent, MSG_NOSIGNAL);
        if (count < 0)
            return false;
        sent += (size_t)count;
    }
    return true;
}

/* NULL follows the last. */
static struct queued_write *next_queued(struct live_sender *sender, bool reader_gone)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
    sender->reader_gone = reader_gone;
    while (!sender->queue.length && !sender->closing)
        g_cond_wait(&sender->has_queued, &sender->lock);
    struct queued_write *queued = g_queue_pop_head(&sender->queue);
    if (queued && queued->is_chunk && sender->queued_chunks-- == MAX_QUEUED_CHUNKS)
        g_cond_broadcast(&sender->has_room);
    return queued;
}

static void *send_all(void *pointer)
{
    struct live_sender *sender = pointer;
    unsigned unanswered = 0;
    bool reader_gone = false;
    for (struct queued_write *queued; (queued = next_queued(sender, reader_gone)); g_free(queued)) {
        reader_gone = reader_gone || !send_queued(sender->fd, queued, &unanswered);
        g_byte_array_unref(queued->bytes);
    }
    return NULL;
}

struct live_sender *live_sender_new(int fd)
{
    struct live_sender *sender = g_new0(struct live_sender, 1);
    sender->fd = fd;
    g_mutex_init(&sender->lock);
    g_cond_init(&sender->has_queued);
    g_cond_init(&sender->has_room);
    sender->thread = g_thread_new("sender", send_all, sender);
    return sender;
}

void live_sender_free(struct live_sender *sender)
{
    if (!sender)
        return;
    g_mutex_lock(&sender->lock);
    sender->closing = true;
    g_cond_signal(&sender->has_queued);
    g_mutex_unlock(&sender->lock);
    g_thread_join(sender->thread);
    close(sender->fd);
    g_cond_clear(&sender->has_queued);
    g_cond_clear(&sender->has_room);
    g_mutex_clear(&sender->lock);
    g_free(sender);
}

bool live_sender_write(void *context, const struct iovec *parts, int count, bool is_chunk)
{
    struct live_sender *sender = context;
    struct queued_write *queued = g_new(struct queued_write, 1);
    *queued = (struct queued_write){g_byte_array_new(), is_chunk};
    for (int i = 0; i < count; i++)
        g_byte_array_append(queued->bytes, parts[i].iov_base, (guint)parts[i].iov_len);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
    g_queue_push_tail(&sender->queue, queued);
    sender->queued_chunks += is_chunk;
    g_cond_signal(&sender->has_queued);
    return !sender->reader_gone;
}

void live_sender_wait(struct live_sender *sender)
{
    if (!sender)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
    while (sender->queued_chunks >= MAX_QUEUED_CHUNKS && g_get_monotonic_time() >= sender->open_until_us)
        g_cond_wait(&sender->has_room, &sender->lock);
}

static void open_until(struct live_sender *sender, int64_t time_us)
{
    if (!sender)
        return;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sender->lock);
    sender->open_until_us = MAX(sender->open_until_us, time_us);
    g_cond_broadcast(&sender->has_room);
}

void live_sender_allow_burst(struct live_sender *sender)
{
    open_until(sender, g_get_monotonic_time() + BURST_US);
}

void live_sender_stop_waiting(struct live_sender *sender)
{
    open_until(sender, INT64_MAX);
}

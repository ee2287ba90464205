/* drain.c: buffers start small. One that comes back full grows, while a budget for all threads lasts, and one
 * that comes back nearly empty shrinks again. So memory follows the threads that are busy. */
#include "record/drain/drain.h"

#include "base/resources/resources.h"
#include "base/workers.h"
#include "model/log.h"
#include "record/code/code_cache.h"
#include "record/drain/slot_signals.h"
#include "record/os/huge_pages.h"
#include "record/os/machine.h"
#include "trace/write/encoded_chunk.h"

#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

enum {
    SMALLEST_CAPACITY = 32 << 10,
    USUAL_FIRST_CAPACITY = 1 << 20,
    LIVE_CAPACITY = 4 << 20, /* A live reader holds a dozen chunks. */
    CAPACITY_GROWTH = 4,
    USUAL_BUDGET_BYTES = 128 << 20,
    PARTS_OF_MEMORY = 4, /* The budget is at most one of them. */
    MAX_CLOSING_STREAMS = 64,
    UNHURRIED_BUFFERS = 16, /* A thread's first. Hurrying those would save a short program little time. */
    OVERDUE_BYTES = 32 << 20,
};

#define OVERDUE_NS (1000 * NS_A_MILLISECOND)

struct drain {
    const struct record_options *options;
    struct record_sink *sink;
    struct live_sender *sender;
    int wake_fd;
    GThreadPool *workers;
    GAsyncQueue *encoders; /* Idle ones. */
    unsigned core_count;
    _Atomic unsigned job_count;
    _Atomic uint32_t largest_bytes, prepared_count; /* Of the buffers so far, and of those about as large. */
    _Atomic int64_t budget_bytes;                   /* What is left of it. */
    int64_t scarce_bytes;                           /* Below this, buffers start small and shrink. */

    GMutex lock;
    GQueue streams;
    unsigned closing_count; /* Of streams that are closed, and not yet written. */
    GCond stream_freed;
    _Atomic uint64_t written_ticks; /* When the latest chunk was written. */
    uint64_t settled_ticks;
    bool was_overdue; /* The reader has been told to go on without some thread's records. */
};

/* None of a stream's chunks that are still to come starts before `ticks`. That was learnt at `since_ns`, when
 * the trace had `since_bytes`. */
struct time_bound {
    uint64_t ticks, since_ns, since_bytes;
};

struct encode_job {
    struct buffer_stream *stream;
    uint32_t number, used_bytes;
    bool done;
    struct encoded_chunk *chunk;
};

struct buffer_stream {
    struct drain *drain;
    struct thread_slot *slot;
    struct code_cache *cache;
    GAsyncQueue *drained;
    uint32_t index, trace_thread;
    _Atomic uint32_t queued, finished; /* Counts of buffers. */
    uint32_t queued_at_flush;
    _Atomic uint32_t free_for[BUFFER_COUNT]; /* Our own copies of what the slot says. */
    uint32_t capacity_bytes[BUFFER_COUNT];
    _Atomic bool damaged;
    sem_t *written;
    GList link;                     /* In the drain. */
    _Atomic uint64_t written_ticks; /* The end of its latest chunk, or when it was made. */
    struct time_bound bound;

    GMutex lock;
    GQueue jobs; /* In order, until they are written. */
    bool closed;
};

static uint8_t *buffer_of(const struct buffer_stream *stream, uint32_t number)
{
    return (uint8_t *)stream->slot + PAGE_BYTES + (size_t)(number % BUFFER_COUNT) * BUFFER_STRIDE;
}

static void set_capacity(struct buffer_stream *stream, unsigned place, uint32_t capacity_bytes)
{
    stream->drain->budget_bytes += (int64_t)stream->capacity_bytes[place] - capacity_bytes;
    stream->capacity_bytes[place] = capacity_bytes;
    stream->slot->buffers[place].capacity_bytes = capacity_bytes;
}

static void give_back_buffer(struct buffer_stream *stream, const struct encode_job *job)
{
    unsigned place = job->number % BUFFER_COUNT;
    uint32_t capacity = stream->capacity_bytes[place];
    uint32_t larger =
        MIN(capacity * CAPACITY_GROWTH, stream->drain->sender ? LIVE_CAPACITY : BUFFER_MAX_CAPACITY);
    if (job->used_bytes > capacity &&
        (stream->drain->budget_bytes > larger || larger <= CAPACITY_GROWTH * SMALLEST_CAPACITY)) {
        set_capacity(stream, place, larger);
    } else if (job->used_bytes < SMALLEST_CAPACITY &&
               stream->drain->budget_bytes < stream->drain->scarce_bytes) {
        madvise(buffer_of(stream, place), BUFFER_STRIDE, MADV_REMOVE);
        set_capacity(stream, place, SMALLEST_CAPACITY);
    }
    stream->free_for[place] = job->number + BUFFER_COUNT;
    slot_signal(stream->slot, &stream->slot->buffers[place].free_for, job->number + BUFFER_COUNT);
}

static void enlist(struct drain *drain, struct buffer_stream *stream)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&drain->lock);
    /* A thread that ends before its buffers are full never waits for the reader, so its successor must. */
    while (drain->sender && drain->closing_count > MAX_CLOSING_STREAMS)
        g_cond_wait(&drain->stream_freed, &drain->lock);
    stream->written_ticks = machine_ticks();
    stream->link.data = stream;
    g_queue_push_tail_link(&drain->streams, &stream->link);
}

static void delist(struct drain *drain, struct buffer_stream *stream)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&drain->lock);
    g_queue_unlink(&drain->streams, &stream->link);
    if (--drain->closing_count == MAX_CLOSING_STREAMS)
        g_cond_broadcast(&drain->stream_freed);
}

static void stream_free(struct buffer_stream *stream)
{
    g_assert(stream->finished == stream->queued);
    if (stream->written)
        sem_post(stream->written);
    else if (stream->trace_thread != NO_THREAD)
        writer_end_thread(stream->drain->sink->writer, stream->trace_thread, machine_ticks());
    delist(stream->drain, stream);
    for (unsigned place = 0; place < BUFFER_COUNT; place++)
        stream->drain->budget_bytes += stream->capacity_bytes[place];
    if (stream->index < MAX_SLOTS)
        madvise(stream->slot, SLOT_BYTES, MADV_REMOVE);
    munmap(stream->slot, SLOT_BYTES);
    GAsyncQueue *drained = g_async_queue_ref(stream->drained);
    g_async_queue_push(drained, GUINT_TO_POINTER(stream->index + 1));
    g_async_queue_unref(drained);
    g_mutex_clear(&stream->lock);
    g_free(stream);
}

static void write_chunk(struct buffer_stream *stream, const struct encoded_chunk *chunk)
{
    struct record_sink *sink = stream->drain->sink;
    writer_add_chunk(sink->writer, stream->trace_thread, chunk);
    if (!writer_check(sink->writer, NULL))
        eventfd_write(stream->drain->wake_fd, 1);
    else
        sink->instructions += encoded_chunk_instructions(chunk);
    uint64_t now_ticks = machine_ticks();
    stream->drain->written_ticks = now_ticks;
    stream->written_ticks = MIN(chunk->end_ticks, now_ticks);
}

/* While one core encodes a busy thread's last buffer, another has time to free the rest of its ring. */
static void free_scanned_buffers(struct buffer_stream *stream)
{
    if (stream->queued <= BUFFER_COUNT || stream->index == MAX_SLOTS)
        return;
    for (unsigned place = 0; place < BUFFER_COUNT; place++)
        if (stream->free_for[place] >= stream->queued)
            madvise(buffer_of(stream, place), BUFFER_STRIDE, MADV_REMOVE);
}

/* Writes the chunks that are next in order. Unlocks the stream, and frees it if that was all. */
static void write_finished_and_unlock(struct buffer_stream *stream)
{
    while (stream->jobs.head && ((struct encode_job *)stream->jobs.head->data)->done) {
        g_autofree struct encode_job *job = g_queue_pop_head(&stream->jobs);
        if (job->chunk)
            write_chunk(stream, job->chunk);
        encoded_chunk_free(job->chunk);
        stream->finished++;
    }
    if (stream->closed && stream->jobs.length == 1)
        free_scanned_buffers(stream);
    bool finished = stream->closed && !stream->jobs.length;
    g_mutex_unlock(&stream->lock);
    if (finished)
        stream_free(stream);
}

static void report_damage(struct buffer_stream *stream)
{
    if (!atomic_exchange(&stream->damaged, true))
        sink_warn(stream->drain->sink, NOTE_OVERWRITTEN, NO_IMAGE,
                  "the program has overwritten furrow's log, so some of its records are missing or wrong");
}

/* Each encoder's memory grows with the largest buffers. */
static void prepare_memory(struct drain *drain, uint32_t used_bytes)
{
    uint32_t largest = drain->largest_bytes;
    if (used_bytes < USUAL_FIRST_CAPACITY / 2 || 4 * (uint64_t)used_bytes < 3 * (uint64_t)largest)
        return;
    if (2 * (uint64_t)used_bytes > 3 * (uint64_t)largest) {
        drain->largest_bytes = used_bytes;
        drain->prepared_count = 0;
    }
    if (drain->prepared_count >= drain->core_count)
        return;
    drain->prepared_count++;
    huge_pages_prepare_heap(HUGE_PAGE_BYTES + (size_t)used_bytes);
}

/* Hurried data takes twice the room, so a flight recorder would hold half as much of the run. */
static bool should_hurry(const struct drain *drain, const struct encode_job *job)
{
    return job->number >= UNHURRIED_BUFFERS && drain->job_count >= drain->core_count &&
           !(drain->options->logs_data && drain->options->keep_last_bytes);
}

/* The server wakes a worker just before it sleeps itself, so the kernel sees no idle core yet, and would
 * often put the worker in the program's place. A batch thread has the same share, but preempts nobody as it
 * wakes. */
static void become_batch_thread(void)
{
    static _Thread_local bool has_tried;
    if (!has_tried && sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    has_tried = true;
}

static void encode(void *job_pointer, void *drain_pointer)
{
    struct encode_job *job = job_pointer;
    struct drain *drain = drain_pointer;
    struct buffer_stream *stream = job->stream;
    become_batch_thread();
    live_sender_wait(drain->sender);
    prepare_memory(drain, job->used_bytes);
    struct encoder *encoder = g_async_queue_try_pop(drain->encoders);
    if (!encoder) {
        const struct record_options *options = drain->options;
        encoder = encoder_new(options->is_live ? COMPRESSION_NONE : options->compression);
        encoder_share_values(encoder, options->shared_values);
    }
    if (!code_cache_scan_log(stream->cache, encoder, buffer_of(stream, job->number), job->used_bytes))
        report_damage(stream);
    give_back_buffer(stream, job);
    code_cache_add_profile(stream->cache, encoder);
    encoder_hurry(encoder, should_hurry(drain, job));
    struct encoded_chunk *chunk = encoder_finish(encoder);
    g_async_queue_push_front(drain->encoders, encoder);
    drain->job_count--;

    g_mutex_lock(&stream->lock);
    job->chunk = chunk;
    job->done = true;
    write_finished_and_unlock(stream);
}

struct drain *drain_new(const struct record_options *options, struct record_sink *sink,
                        struct live_sender *sender, int wake_fd)
{
    struct drain *drain = g_new0(struct drain, 1);
    drain->options = options;
    drain->sink = sink;
    drain->sender = sender;
    drain->wake_fd = wake_fd;
    g_mutex_init(&drain->lock);
    g_cond_init(&drain->stream_freed);
    drain->core_count = resources_workers();
    drain->workers = workers_new(encode, drain, drain->core_count);
    drain->encoders = g_async_queue_new_full((GDestroyNotify)encoder_free);
    int64_t wanted_bytes =
        MAX(USUAL_BUDGET_BYTES, (int64_t)drain->core_count * BUFFER_COUNT * BUFFER_MAX_CAPACITY);
    drain->budget_bytes = MIN(wanted_bytes, (int64_t)(resources_memory_bytes() / PARTS_OF_MEMORY));
    drain->scarce_bytes = MIN(drain->budget_bytes, USUAL_BUDGET_BYTES) / 2;
    return drain;
}

void drain_free(struct drain *drain)
{
    g_thread_pool_free(drain->workers, false, true);
    g_assert(drain->streams.length == 0 && drain->job_count == 0);
    g_async_queue_unref(drain->encoders);
    g_cond_clear(&drain->stream_freed);
    g_mutex_clear(&drain->lock);
    g_free(drain);
}

bool drain_is_crowded(const struct drain *drain)
{
    return drain->job_count + 2 > drain->core_count;
}

/* Whether the thread is still in the system call during which its last buffer was taken. The order of the
 * reads matters: it has not opened the next buffer, so the call that it was in just before is that one. */
static bool sleeps_without_buffer(const struct buffer_stream *stream, uint32_t queued)
{
    const struct thread_slot *slot = stream->slot;
    if (!slot->in_syscall)
        return false;
    uint64_t place = (slot->published - slot->ring_address) / BUFFER_STRIDE;
    return place == (queued - 1) % BUFFER_COUNT && slot->progress == 2 * queued;
}

/* A thread that is stopped cannot hand over its buffer. The reader must not hold all that the others log
 * meanwhile, so in the end that buffer is dated as if it had been logged late. */
static uint64_t update_bound(struct buffer_stream *stream, struct time_bound now)
{
    uint32_t queued = stream->queued;
    bool all_written = stream->finished == queued;
    uint64_t ticks = all_written && sleeps_without_buffer(stream, queued) ? now.ticks : stream->written_ticks;
    struct time_bound *bound = &stream->bound;
    if (ticks > bound->ticks || !all_written)
        *bound = (struct time_bound){MAX(ticks, bound->ticks), now.since_ns, now.since_bytes};
    bool is_overdue =
        now.since_ns > bound->since_ns + OVERDUE_NS && now.since_bytes > bound->since_bytes + OVERDUE_BYTES;
    stream->drain->was_overdue |= is_overdue;
    return is_overdue ? now.ticks : bound->ticks;
}

void drain_settle(struct drain *drain)
{
    if (drain->settled_ticks >= drain->written_ticks)
        return;
    struct time_bound now = {machine_ticks(), machine_ns(), writer_size_bytes(drain->sink->writer)};
    uint64_t ticks = now.ticks;
    bool has_warned = drain->was_overdue;
    g_mutex_lock(&drain->lock);
    for (GList *link = drain->streams.head; link; link = link->next) {
        uint64_t bound_ticks = update_bound(link->data, now);
        ticks = MIN(ticks, bound_ticks);
    }
    g_mutex_unlock(&drain->lock);
    if (drain->was_overdue && !has_warned)
        sink_warn(drain->sink, NOTE_REMARK, NO_IMAGE,
                  "a thread has been stopped for long, so its last records will be dated too late; if their "
                  "order among threads matters, record to a file");
    if (ticks > drain->settled_ticks) {
        drain->settled_ticks = ticks;
        writer_add_settled(drain->sink->writer, ticks);
    }
}

struct buffer_stream *stream_new(struct drain *drain, struct thread_slot *slot, uint32_t index,
                                 struct code_cache *cache, GAsyncQueue *drained)
{
    struct buffer_stream *stream = g_new(struct buffer_stream, 1);
    *stream = (struct buffer_stream){.drain = drain,
                                     .slot = slot,
                                     .cache = cache,
                                     .drained = drained,
                                     .index = index,
                                     .trace_thread = NO_THREAD};
    g_mutex_init(&stream->lock);
    bool plenty = drain->budget_bytes > drain->scarce_bytes;
    for (unsigned place = 0; place < BUFFER_COUNT; place++) {
        set_capacity(stream, place, plenty ? USUAL_FIRST_CAPACITY : SMALLEST_CAPACITY);
        slot->buffers[place].free_for = stream->free_for[place] = place;
    }
    enlist(drain, stream);
    return stream;
}

void stream_begin(struct buffer_stream *stream, uint32_t trace_thread)
{
    stream->trace_thread = trace_thread;
}

uint32_t stream_hand_on(struct buffer_stream *stream, sem_t *written)
{
    stream->written = written;
    return stream->trace_thread;
}

static bool next_is_with_thread(const struct buffer_stream *stream)
{
    return stream->trace_thread != NO_THREAD &&
           stream->free_for[stream->queued % BUFFER_COUNT] == stream->queued;
}

static void queue_next(struct buffer_stream *stream, uint32_t used_bytes)
{
    struct encode_job *job = g_new(struct encode_job, 1);
    *job = (struct encode_job){.stream = stream,
                               .number = stream->queued++,
                               .used_bytes = MIN(used_bytes, BUFFER_STRIDE - LOG_READ_SLACK)};
    g_mutex_lock(&stream->lock);
    g_queue_push_tail(&stream->jobs, job);
    g_mutex_unlock(&stream->lock);
    stream->drain->job_count++;
    g_thread_pool_push(stream->drain->workers, job, NULL);
}

void stream_collect(struct buffer_stream *stream)
{
    struct thread_slot *slot = stream->slot;
    for (unsigned i = 0; i < BUFFER_COUNT && (slot->progress & ~1U) != 2 * stream->queued; i++)
        if (next_is_with_thread(stream))
            queue_next(stream, slot->buffers[stream->queued % BUFFER_COUNT].used_bytes);
}

void stream_flush(struct buffer_stream *stream)
{
    struct thread_slot *slot = stream->slot;
    uint32_t in_syscall = 2 * stream->queued + 1;
    /* A thread that hands over buffers by itself needs no urging, and its chunks stay large. */
    if (stream->queued == stream->queued_at_flush && next_is_with_thread(stream) &&
        !atomic_compare_exchange_strong(&slot->progress, &in_syscall, in_syscall + 1) && !slot->in_syscall)
        slot_kick(slot, ATTENTION_SUBMIT);
    stream_collect(stream);
    stream->queued_at_flush = stream->queued;
}

bool stream_flush_through(struct buffer_stream *stream, uint32_t number)
{
    uint32_t queued = stream->queued;
    if ((int32_t)(queued - number) > 0)
        return (int32_t)(stream->finished - number) > 0;
    if (sleeps_without_buffer(stream, queued))
        return stream->finished == queued;
    stream_flush(stream);
    return false;
}

void stream_disown(struct buffer_stream *stream)
{
    stream->index = MAX_SLOTS;
}

void stream_close(struct buffer_stream *stream)
{
    stream_collect(stream);
    uint64_t buffer_address =
        stream->slot->ring_address + (uint64_t)(stream->queued % BUFFER_COUNT) * BUFFER_STRIDE;
    uint64_t published_bytes = stream->slot->published - buffer_address;
    if (published_bytes > 0 && published_bytes < BUFFER_STRIDE && next_is_with_thread(stream))
        queue_next(stream, (uint32_t)published_bytes);
    g_mutex_lock(&stream->drain->lock);
    stream->drain->closing_count++;
    g_mutex_unlock(&stream->drain->lock);
    g_mutex_lock(&stream->lock);
    stream->closed = true;
    write_finished_and_unlock(stream);
}

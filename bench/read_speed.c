/* read_speed.c: times the reader as an analysis would use it, on every instruction and every data address.
 *
 *     read_speed TRACE THREADS INSTRUCTIONS
 *
 * It reads every nth chunk, with n chosen to give at least INSTRUCTIONS, and prints the instructions read,
 * the seconds taken from before the trace was opened, and a sum of all addresses that THREADS does not
 * change. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "trace/replay/decoder.h"

enum { STEP_BATCH = 512, MAX_THREADS = 256 };

struct job {
    struct trace *trace;
    size_t stride;
    atomic_size_t next_chunk;
    _Atomic uint64_t instructions, address_sum;
};

static void read_chunk(struct job *job, struct decoder *decoder, struct access_batch *batch)
{
    uint64_t instructions = 0;
    uint64_t address_sum = 0;
    struct step steps[STEP_BATCH];
    for (size_t count; (count = decoder_steps(decoder, steps, STEP_BATCH)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            instructions += steps[i].instruction_count;
            address_sum += steps[i].block->pc;
        }
    }
    while (decoder_accesses(decoder, batch)) {
        for (size_t i = 0; i < batch->count; i++)
            address_sum += batch->address[i];
    }
    job->instructions += instructions;
    job->address_sum += address_sum;
}

static gpointer read_chunks(gpointer argument)
{
    struct job *job = argument;
    const struct trace_info *info = trace_info(job->trace);
    struct decoder *decoder = decoder_new(job->trace);
    g_autofree struct access_batch *batch = g_new(struct access_batch, 1);
    for (size_t next; (next = atomic_fetch_add(&job->next_chunk, job->stride)) < info->chunk_count;) {
        if (decoder_load(decoder, &info->chunks[next], DECODE_ACCESSES, NULL))
            read_chunk(job, decoder, batch);
    }
    decoder_free(decoder);
    return NULL;
}

int main(int argc, char **argv)
{
    guint64 thread_count = 0;
    guint64 wanted = 0;
    if (argc != 4 || !g_ascii_string_to_unsigned(argv[2], 10, 1, MAX_THREADS, &thread_count, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, G_MAXUINT64, &wanted, NULL)) {
        fputs("usage: read_speed TRACE THREADS INSTRUCTIONS\n", stderr);
        return 2;
    }
    gint64 start_us = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    struct job job = {.trace = trace_open(argv[1], &error)};
    if (!job.trace) {
        fprintf(stderr, "%s\n", error->message);
        return 2;
    }
    job.stride = MAX(1, trace_info(job.trace)->counts.instructions / wanted);

    GThread *threads[MAX_THREADS];
    for (guint64 i = 0; i < thread_count; i++)
        threads[i] = g_thread_new("reader", read_chunks, &job);
    for (guint64 i = 0; i < thread_count; i++)
        g_thread_join(threads[i]);
    double seconds = (double)(g_get_monotonic_time() - start_us) / 1e6;

    bool damaged = trace_damage_count(job.trace) > 0;
    if (damaged)
        fprintf(stderr, "%s\n", trace_damage(job.trace, 0));
    else
        printf("%" PRIu64 " %.6f %" PRIu64 "\n", (uint64_t)job.instructions, seconds,
               (uint64_t)job.address_sum);
    trace_close(job.trace);
    return damaged;
}

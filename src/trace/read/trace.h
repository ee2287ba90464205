/* trace.h: an open trace file, and all that it says besides its records.
 *
 * Opening reads only the index, or the frame headers if the index is missing or damaged. Everything returned
 * belongs to the trace and lives until it is closed. Any thread may call any function but trace_close.
 * Records come from decoder.h, a chunk at a time; select/scan.h reads many. */
#ifndef FURROW_TRACE_READ_TRACE_H
#define FURROW_TRACE_READ_TRACE_H

#include <glib.h>

#include "base/error.h"
#include "model/model.h"
#include "model/view_change.h"
#include "trace/read/block_store.h"

enum { TRACE_FORMAT_VERSION = 2 };

/* Prefetches and flushes are neither reads nor writes. */
struct counts {
    uint64_t instructions, reads, writes;
};

static inline void counts_add(struct counts *sum, const struct counts *part)
{
    sum->instructions += part->instructions;
    sum->reads += part->reads;
    sum->writes += part->writes;
}

/* A stretch of one thread that decodes on its own: the unit of seeking and of parallel reading. */
struct chunk {
    uint32_t thread;            /* Indexes trace_info.threads. */
    uint32_t codec;             /* How its records are stored. */
    uint64_t first_instruction; /* The thread's instructions are numbered from 0. */
    struct counts counts;
    uint64_t start_ns, end_ns;   /* Its records are dated within these, both included. */
    uint64_t offset, size_bytes; /* Of its frame in the file. */
};

/* A thread's part of one phase of one window. Each process numbers its own windows, from 0. */
struct stretch {
    uint64_t first_instruction, instructions;
    uint32_t window;
    bool warmup;
};

struct thread {
    struct thread_start start;
    bool ended;
    uint64_t end_ticks;
    struct counts counts;
    const struct chunk *chunks; /* In order. Instruction numbers have a gap where a chunk was lost. */
    size_t chunk_count;
    const struct stretch *stretches; /* In order; none unless the recording has windows. */
    size_t stretch_count;
};

/* An image or module whose description was lost keeps its number, and its path is "?". */
struct image {
    struct image_start start; /* Its parent, if any, has a lower number. */
    struct image_end end;
    struct counts counts;
    const uint32_t *threads; /* Indexes trace_info.threads, in order of starting. */
    size_t thread_count;
};

/* Every number that refers to an image, thread or module is in range. */
struct trace_info {
    uint32_t format_version;
    bool finished; /* The recorder finished the file, and its end is there. See also loss.h. */
    uint64_t size_bytes;
    struct recording recording;
    struct counts counts;
    const struct image *images;
    const struct thread *threads;
    const struct module *modules;
    const struct mapping *mappings;         /* In the order recorded. */
    const struct view_change *view_changes; /* Likewise. */
    const struct note *notes;
    const struct site *sites;
    const struct chunk *chunks; /* Thread by thread. */
    size_t image_count, thread_count, module_count, mapping_count, note_count, site_count, chunk_count;
    size_t view_change_count;
};

struct trace;

/* Succeeds for an incomplete or damaged trace too, if anything in it can be used. */
struct trace *trace_open(const char *path, GError **error);
/* `bytes` must outlive the trace. `name` is for messages. */
struct trace *trace_open_memory(const void *bytes, size_t size_bytes, const char *name, GError **error);
void trace_close(struct trace *trace); /* Accepts NULL. */

const struct trace_info *trace_info(const struct trace *trace);

/* Nanoseconds since the start of the recording; 0 for anything earlier. */
uint64_t trace_time_ns(const struct trace *trace, uint64_t ticks);

/* The thread's first chunk that holds `instruction` or lies after it; NULL if there is none. Chunks with
 * only events count as holding the instruction that follows them. */
const struct chunk *trace_find_chunk(const struct trace *trace, uint32_t thread, uint64_t instruction);

/* A module's symbols, sorted by address; none if they are absent or damaged. The first call reads them. */
const struct symbol *trace_symbols(struct trace *trace, uint32_t module, size_t *count);

/* An array of the blocks with those ids, which lives until the lease is cleared or used again. NULL if the
 * trace lacks one, or if they pass the limit on decoded blocks. */
const struct block *trace_borrow_blocks(struct trace *trace, const uint32_t *ids, size_t count,
                                        struct block_lease *lease);

/* The damage met so far: one line each, with its place in the file. The list grows as chunks, blocks and
 * symbols are read, so look at it last. A file that merely lacks its end is incomplete, not damaged. */
size_t trace_damage_count(struct trace *trace);
const char *trace_damage(struct trace *trace, size_t index);

#endif

#include "analysis/reuse/reuse.h"

#include "analysis/reuse/footprint.h"
#include "analysis/reuse/stack.h"
#include "analysis/support/ended_spaces.h"
#include "base/radix_sort.h"

enum { LOOK_AHEAD = 24 }; /* How many accesses to prefetch ahead: about the latency of memory. */

struct reuse {
    struct reuse_job job;
    unsigned line_shift, kinds;
    uint64_t highest_hash; /* Of the lines that are followed. */
    struct warming warming;
    struct lru_stack stack;
    struct footprint footprint;
    /* Accesses by distance. Once finished, those of that distance or more, and the cold ones. */
    GArray *counts;
    struct map64
        far_counts; /* The same, for distances beyond that array, which arise only through retired lines. */
    GArray *far;    /* Once finished, of struct map64_entry: those, by distance. */
    uint64_t cold;
    struct ended_spaces ended;
    size_t left_count; /* Of lines, when some were last retired. */
    GArray *points;
    struct reuse_result result;
};

struct reuse *reuse_new(const struct reuse_job *job)
{
    struct reuse *reuse = g_new0(struct reuse, 1);
    reuse->job = *job;
    reuse->line_shift = (unsigned)__builtin_ctzll(job->line_bytes);
    reuse->kinds = (job->stream == STREAM_DATA ? 0 : KIND_BIT(ACCESS_FETCH)) |
                   (job->stream == STREAM_INSTRUCTIONS ? 0 : KIND_BIT(ACCESS_READ) | KIND_BIT(ACCESS_WRITE));
    reuse->highest_hash = UINT64_MAX / job->sample;
    reuse->warming.instructions = job->warm_first;
    reuse->counts = g_array_new(false, true, sizeof(uint64_t));
    footprint_init(&reuse->footprint, job->interval);
    return reuse;
}

void reuse_free(struct reuse *reuse)
{
    if (!reuse)
        return;
    map64_clear(&reuse->warming.seen);
    lru_stack_clear(&reuse->stack);
    footprint_clear(&reuse->footprint);
    g_array_unref(reuse->counts);
    map64_clear(&reuse->far_counts);
    g_clear_pointer(&reuse->far, g_array_unref);
    g_clear_pointer(&reuse->points, g_array_unref);
    g_free(reuse);
}

/* Two rounds, so that no stride keeps to the same side of a threshold. */
static inline uint64_t sampling_hash(uint64_t line)
{
    uint64_t hash = (line + 1) * UINT64_C(0xd6e8feb86659fd93);
    return (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

/* `position` is the number of instructions counted before this one. */
static inline uint64_t use_line(struct reuse *reuse, uint64_t line, bool bypasses, bool counts,
                                uint64_t position)
{
    uint64_t *entry = NULL, depth = 0;
    if (bypasses)
        lru_stack_remove(&reuse->stack, line, &entry);
    else
        depth = lru_stack_use(&reuse->stack, line, &entry);
    if (!counts)
        return depth;
    if (position >= reuse->footprint.end)
        footprint_advance(&reuse->footprint, position);
    if (*entry >> STAMP_BITS != reuse->footprint.mark) {
        footprint_touch(&reuse->footprint, (uint32_t)(*entry >> STAMP_BITS));
        *entry = (*entry & STAMP_MASK) | (uint64_t)reuse->footprint.mark << STAMP_BITS;
    }
    return depth;
}

static inline void count_distance(struct reuse *reuse, uint64_t distance)
{
    if (distance == DEPTH_NEW) {
        reuse->cold++;
        return;
    }
    if (G_UNLIKELY(distance >= reuse->counts->len)) {
        if (distance > reuse->stack.stamp_count) {
            ++*map64_at(&reuse->far_counts, distance);
            return;
        }
        g_array_set_size(reuse->counts, (unsigned)distance + 1);
    }
    g_array_index(reuse->counts, uint64_t, distance)++;
}

/* What holds for a whole batch. */
struct batch_context {
    uint64_t space, warm_end;
    const struct batch *batch;            /* NULL if all its lines are those of its flat addresses. */
    uint64_t first_instr, first_position; /* Of its first instruction that counts. */
};

/* Accesses left over from an earlier batch belong to the instruction before. */
static inline uint64_t position_of(const struct batch_context *context, uint64_t instr)
{
    return instr >= context->first_instr ? context->first_position + (instr - context->first_instr)
                                         : MAX(context->first_position, 1) - 1;
}

/* Of the `i`th line that the access touches. */
static inline uint64_t line_of(const struct reuse *reuse, const struct batch_context *context,
                               const struct reference *next, uint64_t i)
{
    if (G_LIKELY(!context->batch))
        return ((next->address ^ context->space) >> reuse->line_shift) + i;
    uint64_t address = i ? ((next->address >> reuse->line_shift) + i) << reuse->line_shift : next->address;
    address = batch_locate(context->batch, address);
    if (next->kind == ACCESS_FETCH)
        address = canonical_code_address(context->batch->memory.canonical_code, address);
    return address >> reuse->line_shift;
}

/* Flushes and non-temporal stores take lines out of caches, but no pages out of TLBs. */
static bool models_caches(const struct reuse *reuse)
{
    return reuse->job.line_bytes < VIEW_PAGE_BYTES;
}

static inline void refer(struct reuse *reuse, const struct batch_context *context,
                         const struct reference *next)
{
    if (!(reuse->kinds & KIND_BIT(next->kind))) {
        if (next->kind == ACCESS_FLUSH && next->variant != VARIANT_WRITE_BACK &&
            next->variant != VARIANT_DEMOTE && models_caches(reuse))
            lru_stack_remove(&reuse->stack, line_of(reuse, context, next, 0), NULL);
        return;
    }
    bool bypasses = variant_bypasses(next->variant) && models_caches(reuse);
    bool counts = next->kept && next->instr >= context->warm_end, is_followed = false;
    reuse->result.accesses += counts;
    uint64_t distance = 0;
    uint64_t more_lines =
        ((next->address & (reuse->job.line_bytes - 1)) + next->size - 1) >> reuse->line_shift;
    for (uint64_t i = 0; i <= more_lines; i++) {
        uint64_t line = line_of(reuse, context, next, i);
        if (sampling_hash(line) > reuse->highest_hash)
            continue;
        uint64_t depth = use_line(reuse, line, bypasses, counts, position_of(context, next->instr));
        distance = MAX(distance, depth);
        is_followed = true;
    }
    if (counts && is_followed)
        count_distance(reuse, distance);
}

/* A sample follows few accesses, so those that it may follow are picked out first, without a branch. */
static void refer_sampled_data(struct reuse *reuse, const struct batch_context *context,
                               const struct batch *batch)
{
    uint32_t picked[ACCESS_BATCH_CAPACITY];
    g_assert(batch->accesses.count <= ACCESS_BATCH_CAPACITY);
    size_t count = 0;
    for (size_t i = 0; i < batch->accesses.count; i++) {
        uint64_t address = batch->accesses.address[i] ^ context->space, line = address >> reuse->line_shift;
        picked[count] = (uint32_t)i;
        count += (sampling_hash(line) <= reuse->highest_hash) |
                 ((address ^ (address + batch->accesses.size[i] - 1)) >= reuse->job.line_bytes) |
                 (batch->accesses.kind[i] > ACCESS_WRITE);
    }
    reuse->result.accesses += batch->accesses.count - count;
    for (size_t i = 0; i < count; i++) {
        struct reference next = batch_access(batch, picked[i]);
        refer(reuse, context, &next);
    }
}

/* Every access counts, and has its flat address and no variant. Most then use one line and no more. */
static void refer_plain_data(struct reuse *reuse, const struct batch_context *context,
                             const struct batch *batch)
{
    const unsigned shift = reuse->line_shift;
    const uint64_t space = context->space;
    for (size_t i = 0, count = batch->accesses.count; i < count; i++) {
        uint64_t address = batch->accesses.address[i] ^ space, line = address >> shift;
        if (i + LOOK_AHEAD < count && reuse->stack.lines.count)
            __builtin_prefetch(
                map64_home(&reuse->stack.lines, (batch->accesses.address[i + LOOK_AHEAD] ^ space) >> shift));
        if (G_UNLIKELY((address + batch->accesses.size[i] - 1) >> shift != line ||
                       batch->accesses.kind[i] > ACCESS_WRITE)) {
            struct reference next = batch_access(batch, i);
            refer(reuse, context, &next);
            continue;
        }
        reuse->result.accesses++;
        count_distance(reuse,
                       use_line(reuse, line, false, true, position_of(context, batch->accesses.instr[i])));
    }
}

static bool is_gone(const void *context, uint64_t line)
{
    const struct reuse *reuse = context;
    return ended_spaces_hold(&reuse->ended, line << reuse->line_shift);
}

void reuse_feed(struct reuse *reuse, const struct batch *batch)
{
    if (batch->type == BATCH_EVENT)
        return;
    if (ended_spaces_note(&reuse->ended, batch) &&
        is_worth_dropping(&reuse->stack.lines, reuse->left_count)) {
        lru_stack_retire(&reuse->stack, is_gone, reuse);
        reuse->left_count = reuse->stack.lines.count;
    }
    uint64_t warm_end = warming_end(&reuse->warming, batch),
             warm = batch_warmup_instructions(batch, warm_end);
    bool is_flat =
        !batch->memory.views && (!batch->memory.canonical_code || reuse->job.stream == STREAM_DATA);
    const struct batch_context context = {batch_space_bits(batch), warm_end, is_flat ? NULL : batch,
                                          batch->instr + warm, reuse->result.instructions};
    if (batch->in_function) {
        reuse->result.warmup_instructions += warm;
        reuse->result.instructions += batch->instruction_count - warm;
    }
    bool all_count = reuse->job.stream == STREAM_DATA && !batch->accesses.kept && !warm_end && is_flat;
    if (all_count && reuse->job.sample > 1) {
        refer_sampled_data(reuse, &context, batch);
    } else if (all_count && !batch->accesses.variant) {
        refer_plain_data(reuse, &context, batch);
    } else if (reuse->job.stream == STREAM_DATA) {
        for (size_t i = 0; i < batch->accesses.count; i++) {
            if (i + LOOK_AHEAD < batch->accesses.count && reuse->job.sample == 1 && reuse->stack.lines.count)
                __builtin_prefetch(map64_home(&reuse->stack.lines,
                                              (batch->accesses.address[i + LOOK_AHEAD] ^ context.space) >>
                                                  reuse->line_shift));
            struct reference next = batch_access(batch, i);
            refer(reuse, &context, &next);
        }
    } else {
        struct references walk = {.batch = batch};
        for (struct reference next; references_next(&walk, &next);)
            refer(reuse, &context, &next);
    }
}

static struct map64_entry *far_at(const struct reuse *reuse, unsigned place)
{
    return &g_array_index(reuse->far, struct map64_entry, place);
}

static void sum_counts(struct reuse *reuse)
{
    reuse->far = g_array_new(false, false, sizeof(struct map64_entry));
    for (size_t i = 0; i < reuse->far_counts.capacity; i++) {
        struct map64_entry entry = reuse->far_counts.entries[i];
        if (entry.key < reuse->counts->len)
            g_array_index(reuse->counts, uint64_t, entry.key) += entry.value;
        else if (entry.value)
            g_array_append_val(reuse->far, entry);
    }
    radix_sort(reuse->far->data, reuse->far->len, sizeof(struct map64_entry));
    uint64_t misses = reuse->cold;
    for (unsigned i = reuse->far->len; i-- > 0;)
        misses = far_at(reuse, i)->value += misses;
    for (unsigned distance = reuse->counts->len; distance-- > 0;)
        misses = g_array_index(reuse->counts, uint64_t, distance) += misses;
}

const struct reuse_result *reuse_finish(struct reuse *reuse)
{
    struct reuse_result *result = &reuse->result;
    uint64_t sample = reuse->job.sample;
    sum_counts(reuse);
    reuse->points = footprint_points(&reuse->footprint, result->instructions, reuse->job.line_bytes * sample);
    result->points = (const struct footprint_point *)reuse->points->data;
    result->point_count = reuse->points->len;
    result->interval = reuse->footprint.interval;
    result->footprint_bytes = result->points[result->point_count - 1].footprint_bytes;
    result->cold_accesses = MIN(reuse->cold * sample, result->accesses);
    result->enough_lines =
        (reuse->far->len ? far_at(reuse, reuse->far->len - 1)->key + 1 : reuse->counts->len) * sample;
    return result;
}

static uint64_t followed_misses(const struct reuse *reuse, uint64_t lines)
{
    if (lines < reuse->counts->len)
        return g_array_index(reuse->counts, uint64_t, lines);
    unsigned place = 0;
    for (unsigned high = reuse->far->len; place < high;) {
        unsigned middle = place + (high - place) / 2;
        if (far_at(reuse, middle)->key < lines)
            place = middle + 1;
        else
            high = middle;
    }
    return place < reuse->far->len ? far_at(reuse, place)->value : reuse->cold;
}

/* A sample is a small copy of the whole. Its misses are scaled, and its hits are not: most of those are of a
 * few lines, which it may well hold too many or too few of. */
uint64_t reuse_misses(const struct reuse *reuse, uint64_t lines)
{
    uint64_t sample = reuse->job.sample, part = lines % sample;
    if (lines == 0)
        return reuse->result.accesses;
    uint64_t misses = followed_misses(reuse, MAX(lines / sample, 1)) * (sample - part) +
                      followed_misses(reuse, lines / sample + 1) * part;
    return MIN(misses, reuse->result.accesses);
}

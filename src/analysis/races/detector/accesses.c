/* accesses.c: FastTrack's checks, on lists of marks. An access takes its bytes from the earlier marks that it
 * is ordered after and stands for; a read does not stand for a write. Marks that it races with stay, so that
 * each is reported against later accesses too. */
#include "analysis/races/detector.h"

#include "base/cpu.h"

/* No summary has the top bit of SUMMARY_BYTES. */
enum { SUMMARY_WRITTEN = 8, SUMMARY_KEPT = 17, SUMMARY_TIME = 18, SUMMARY_BYTES = 0x1ffff };
enum { SIFTED_AT_ONCE = 128 };

/* To other threads, all epochs since the first unshared one are alike. */
static inline uint64_t summary_tag(const struct race_thread *thread, bool kept)
{
    return epoch_time(thread->first_unshared_epoch) << SUMMARY_TIME | (uint64_t)kept << SUMMARY_KEPT;
}

/* A mark that is being made. Bit fields are slow to build up. */
struct touch {
    uint64_t epoch;
    uint32_t site;
    unsigned bytes, kind, kept;
};

static inline struct mark mark_of(struct touch touch)
{
    return (struct mark){touch.epoch, touch.bytes, touch.site, touch.kind, touch.kept};
}

/* Returns the bytes of the word that belong to variables. The program's loads acquire them, and its stores
 * release. */
G_GNUC_NO_INLINE static unsigned meet_variables(struct race_thread *thread, struct word *word,
                                                unsigned touched, size_t index)
{
    const struct batch *batch = thread->process->races->batch;
    unsigned bytes = 0;
    for (uint32_t i = 0; i < word->count; i++) {
        struct mark mark = word_marks(word)[i];
        if (mark.kind != MARK_VARIABLE || !(mark.bytes & touched))
            continue;
        bytes |= mark.bytes;
        if (site_of(thread, batch, index)->owner != OWNER_PROGRAM)
            continue;
        if (batch->accesses.kind[index] == ACCESS_READ)
            variable_acquire(thread, mark_sync(mark), batch->accesses.instr[index] + 1);
        else
            variable_release(thread, mark_sync(mark), thread->stamp_turn);
    }
    return bytes;
}

static inline unsigned summary_bytes(unsigned bytes, unsigned kind)
{
    return bytes | (bytes & -kind) << SUMMARY_WRITTEN;
}

/* Returns the summary's bytes for the access's epoch. */
HOT_BODY unsigned check_word(struct race_thread *thread, struct word *word, uint64_t word_address,
                             struct touch access)
{
    struct mark *marks = word_marks(word), *twin = NULL;
    unsigned covered = summary_bytes(access.bytes, access.kind), fresh = access.bytes;
    uint32_t count = word->count;
    for (struct mark *mark = marks; mark < marks + count; mark++) {
        uint64_t epoch = mark->value;
        unsigned bytes = mark->bytes, kind = mark->kind;
        bool is_own = epoch == access.epoch || epoch_follows(epoch, thread->first_unshared_epoch);
        if (is_own && kind <= MARK_WRITE && mark->kept == access.kept) {
            covered |= summary_bytes(bytes, kind);
            twin = epoch == access.epoch && mark->site == access.site && kind == access.kind ? mark : twin;
            fresh &= kind >= access.kind ? ~bytes : ~0U;
            if (kind >= access.kind)
                continue;
        }
        if (!(bytes & access.bytes) || kind > MARK_WRITE)
            continue;
        if (G_UNLIKELY(!clock_knows(thread->clock, epoch))) {
            if (kind | access.kind)
                findings_add(thread, word_address, *mark, mark_of(access), NULL);
        } else if (kind <= access.kind && mark->kept <= access.kept) {
            if (bytes & ~access.bytes)
                mark->bytes = bytes & ~access.bytes;
            else
                *mark-- = marks[--count];
        }
    }
    word->count = count;
    access.bytes = fresh;
    if (twin)
        twin->bytes |= fresh;
    else if (fresh)
        word_add(word, mark_of(access));
    return covered;
}

HOT_BODY void check_access(struct race_thread *thread, const struct batch *batch, size_t index, uint64_t size)
{
    const struct recent_site *site = site_of(thread, batch, index);
    if (site->extent == EXTENT_NONE)
        return;
    struct touch access = {.site = site->site,
                           .kind = batch->accesses.kind[index] == ACCESS_WRITE,
                           .kept = access_is_kept(&batch->accesses, index)};
    uint64_t address = batch->accesses.address[index];
    for (uint64_t left = site->extent == EXTENT_ALL ? size : 1; left > 0;) {
        struct page *page = shadow_page(&thread->process->shadow, address);
        struct word *word = &page->words[word_index(address)];
        /* A store that also releases belongs to the epoch before; a load that acquires, to the one after. */
        access.epoch = thread->epoch;
        access.bytes = word_bytes(address, left);
        uint64_t tag = summary_tag(thread, access.kept);
        if (G_UNLIKELY(word->has_variables)) {
            access.bytes &= ~meet_variables(thread, word, access.bytes, index);
            access.epoch = access.kind == MARK_READ ? thread->epoch : access.epoch;
            tag = access.kind == MARK_READ ? summary_tag(thread, access.kept) : tag;
        }
        if (access.bytes)
            page->summaries[word_index(address)] =
                tag | check_word(thread, word, address - address % WORD_BYTES, access);
        uint64_t step = MIN(left, WORD_BYTES - address % WORD_BYTES);
        address += step;
        left -= step;
    }
}

static inline bool is_repeat(struct shadow *shadow, uint64_t tag, uint64_t address, uint32_t size,
                             unsigned shift)
{
    const uint64_t *summary = &shadow_page(shadow, address)->summaries[word_index(address)];
    uint64_t end = address % WORD_BYTES + size;
    uint64_t bytes = (uint64_t)word_bytes(address, size) << shift;
    if (address % PAGE_BYTES + size > PAGE_BYTES)
        return false;
    for (; (*summary & (~(uint64_t)SUMMARY_BYTES | bytes)) == (tag | bytes); summary++) {
        if (end <= WORD_BYTES)
            return true;
        end -= WORD_BYTES;
        bytes = (uint64_t)word_bytes(0, end) << shift;
    }
    return false;
}

/* The bits of a summary that make each access a repeat. */
HOT_BODY void list_needs(const struct batch *batch, size_t first, size_t end, uint32_t *needs)
{
    for (size_t i = first; i < end; i += LANES, needs += LANES) {
        const lanes *addresses = (const lanes *)(batch->accesses.address + i);
        lanes sizes = *(const lanes *)(batch->accesses.size + i);
        lanes kinds = {batch->accesses.kind[i],     batch->accesses.kind[i + 1], batch->accesses.kind[i + 2],
                       batch->accesses.kind[i + 3], batch->accesses.kind[i + 4], batch->accesses.kind[i + 5],
                       batch->accesses.kind[i + 6], batch->accesses.kind[i + 7]};
        lanes offsets =
            __builtin_shufflevector(addresses[0], addresses[1], 0, 2, 4, 6, 8, 10, 12, 14) % WORD_BYTES;
        lanes bytes = ((((lanes){0} + 1) << sizes % 16) - 1) << offsets;
        lanes is_wide = (lanes)(sizes + offsets > WORD_BYTES);
        *(lanes *)needs =
            bytes << ((lanes)(kinds != ACCESS_READ) & SUMMARY_WRITTEN) | is_wide | ~SUMMARY_BYTES;
    }
}

/* Lists the accesses that may not be repeats. It has no branch that depends on a summary, so the processor
 * loads many of them at once. */
HOT_BODY size_t sift(struct shadow *shadow, const struct batch *batch, size_t first, size_t end, uint64_t tag,
                     uint16_t *restrict sifted)
{
    int32_t needs[SIFTED_AT_ONCE]; /* Their signs extend over the tag. */
    list_needs(batch, first, end, (uint32_t *)needs);
    const uint64_t *addresses = batch->accesses.address;
    uint64_t full = tag | SUMMARY_BYTES;
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t i = first; i < end; i++) {
        uint64_t summary = shadow_page(shadow, addresses[i])->summaries[word_index(addresses[i])];
        sifted[count] = (uint16_t)i;
        count += ((summary ^ full) & (uint64_t)(int64_t)needs[i - first]) != 0;
    }
    return count;
}

/* A repeated string instruction has an access for each element, often a byte. Checks those from `first` on as
 * one range for each operand, and returns the next access; or `first` if they are no such thing. */
static size_t check_string(struct race_thread *thread, const struct batch *batch, size_t first, size_t end)
{
    const uint64_t *addresses = batch->accesses.address;
    uint32_t size = batch->accesses.size[first];
    size_t operands = batch->accesses.kind[first] == batch->accesses.kind[first + 1] ? 1 : 2,
           next = first + operands;
    while (next < end && batch->accesses.instr[next] == batch->accesses.instr[first] &&
           batch->accesses.size[next] == size && addresses[next] == addresses[next - operands] + size &&
           (!batch->accesses.kept || batch->accesses.kept[next] == batch->accesses.kept[next - operands]))
        next++;
    size_t elements = (next - first) / operands;
    if (elements < 2)
        return first;
    for (size_t i = 0; i < operands; i++)
        check_access(thread, batch, first + i, elements * size);
    return first + elements * operands;
}

HOT_BODY void check_range_body(struct race_thread *thread, const struct batch *batch, size_t first,
                               size_t end)
{
    struct shadow *shadow = &thread->process->shadow;
    while (first < end && !thread->process->is_alone) {
        uint64_t epoch = thread->epoch;
        uint16_t sifted[SIFTED_AT_ONCE];
        size_t next = MIN(end, first + SIFTED_AT_ONCE);
        size_t count = sift(shadow, batch, first, next, summary_tag(thread, true), sifted);
        // NOLINTBEGIN(clang-analyzer-core.uninitialized.*): sift has stored `count`.
        for (const uint16_t *at = sifted; at < sifted + count; at++)
            __builtin_prefetch(&shadow_page(shadow, batch->accesses.address[*at])
                                    ->words[word_index(batch->accesses.address[*at])]);
        for (const uint16_t *at = sifted; at < sifted + count; at++) {
            size_t index = *at;
            // NOLINTEND(clang-analyzer-core.uninitialized.*)
            unsigned shift = (batch->accesses.kind[index] - ACCESS_READ) * SUMMARY_WRITTEN;
            uint64_t tag = summary_tag(thread, access_is_kept(&batch->accesses, index));
            if (shift > SUMMARY_WRITTEN ||
                is_repeat(shadow, tag, batch->accesses.address[index], batch->accesses.size[index], shift))
                continue;
            bool may_be_string =
                index + 3 < end && batch->accesses.instr[index + 3] == batch->accesses.instr[index];
            size_t after = G_UNLIKELY(may_be_string) ? check_string(thread, batch, index, end) : index;
            if (after == index)
                check_access(thread, batch, index, batch->accesses.size[index]);
            if (G_UNLIKELY(after > index || thread->epoch != epoch)) {
                next = MAX(after, index + 1);
                break;
            }
        }
        first = next;
    }
}
HOT_FUNCTION(check_range, (struct race_thread * thread, const struct batch *batch, size_t first, size_t end),
             (thread, batch, first, end))

static void run_atomic(struct race_thread *thread, const struct batch *batch, size_t index)
{
    struct process *process = thread->process;
    thread->stamp_turn = thread->previous_turn;
    uint64_t address = batch->accesses.address[index];
    uint64_t left =
        sites_pc_owner(process, batch->accesses.pc[index]) == OWNER_PROGRAM ? batch->accesses.size[index] : 0;
    while (left > 0) {
        struct sync *variable =
            sync_variable(process, address - address % WORD_BYTES, word_bytes(address, left));
        if (!process->is_alone) {
            variable_acquire(thread, variable, 0);
            variable_release(thread, variable, thread->stamp_turn);
        }
        uint64_t step = MIN(left, WORD_BYTES - address % WORD_BYTES);
        address += step;
        left -= step;
    }
    thread->stamps++;
    thread->stamp_epoch = thread->epoch;
}

static bool has_atomics(struct races *races, const struct block *block)
{
    enum { UNKNOWN, WITHOUT, WITH };
    if (G_UNLIKELY(block->shape >= races->block_atomics->len))
        g_array_set_size(races->block_atomics, block->shape + 1);
    uint8_t *state = &g_array_index(races->block_atomics, uint8_t, block->shape);
    if (G_UNLIKELY(*state == UNKNOWN)) {
        *state = WITHOUT;
        for (unsigned i = 0; i < block->op_count; i++)
            *state = block->ops[i].code == OP_ATOMIC ? WITH : *state;
    }
    return *state == WITH;
}

/* Checks from access `next` through those of the atomic instruction `instr`, and returns the next after. */
static size_t check_through(struct race_thread *thread, const struct batch *batch, size_t next,
                            uint64_t instr)
{
    size_t first = next;
    while (next < batch->accesses.count && batch->accesses.instr[next] < instr)
        next++;
    check_range(thread, batch, first, next);
    if (next < batch->accesses.count && batch->accesses.instr[next] == instr)
        run_atomic(thread, batch, next);
    while (next < batch->accesses.count && batch->accesses.instr[next] == instr)
        next++;
    return next;
}

void accesses_check(struct race_thread *thread, const struct batch *batch)
{
    size_t next = 0;
    uint64_t instr = batch->instr;
    for (const struct run *run = batch->flow.runs; run < batch->flow.runs + batch->flow.run_count;
         instr += run++->count) {
        if (G_LIKELY(!has_atomics(thread->process->races, run->block)))
            continue;
        for (const struct op *op = run->block->ops; op < run->block->ops + run->block->op_count; op++) {
            unsigned offset = (unsigned)op->instruction - run->first;
            if (op->code == OP_ATOMIC && offset < run->count)
                next = check_through(thread, batch, next, instr + offset);
        }
    }
    check_range(thread, batch, next, batch->accesses.count);
}

struct freeing {
    struct race_thread *thread;
    const struct object *block;
    struct mark access;
};

static void check_freed(void *context, uint64_t word_address, struct mark mark)
{
    const struct freeing *freeing = context;
    if (!clock_knows(freeing->thread->clock, mark.value))
        findings_add(freeing->thread, word_address, mark, freeing->access, freeing->block);
}

void accesses_release(struct race_thread *thread, const struct batch *batch)
{
    struct process *process = thread->process;
    struct races *races = process->races;
    const struct release_event *release = &batch->event->release;
    enum owner caller = batch->stack ? sites_caller_owner(races, batch->stack) : OWNER_LIBC;
    if (release->size) {
        shadow_forget(&process->shadow, release->address, release->size, NULL, NULL);
        if (caller == OWNER_RUNTIME)
            sites_forget_code(process);
        return;
    }
    const struct object *block = objects_released(scan_objects(races->scan), thread->number);
    if (!block)
        return;
    struct freeing freeing = {thread, block, {thread->epoch, UINT8_MAX, .kind = MARK_WRITE}};
    bool is_checked = caller == OWNER_PROGRAM && !process->is_alone;
    if (is_checked) {
        freeing.access.site = sites_release(races, batch->stack);
        freeing.access.kept = batch->in_function && !races->has_data_filters;
    }
    shadow_forget(&process->shadow, block->address, block->size, is_checked ? check_freed : NULL, &freeing);
}

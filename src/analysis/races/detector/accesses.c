#include "analysis/races/detector/accesses.h"

#include "analysis/races/detector/spinning.h"
#include "base/cpu.h"

/* The fields of a summary, as shifts and a mask. No summary has the top bit of SUMMARY_BYTES. */
enum { SUMMARY_WRITTEN = 8, SUMMARY_KEPT = 17, SUMMARY_TIME = 18, SUMMARY_BYTES = 0x1ffff };
enum { LISTED_AT_ONCE = 128 };

/* To other threads, all epochs since the first unshared one are alike. */
static inline uint64_t summary_tag(const struct race_thread *thread, bool kept)
{
    return epoch_time(thread->first_unshared_epoch) << SUMMARY_TIME | (uint64_t)kept << SUMMARY_KEPT;
}

/* A cell that is being made. Bit fields are slow to build up. */
struct new_cell {
    uint64_t epoch;
    uint32_t point;
    unsigned bytes, kind, kept;
};

static inline struct shadow_cell cell_of(struct new_cell cell)
{
    return (struct shadow_cell){cell.epoch, cell.bytes, cell.point, cell.kind, .kept = cell.kept};
}

static inline unsigned summary_bytes(unsigned bytes, unsigned kind)
{
    return bytes | (bytes & -kind) << SUMMARY_WRITTEN;
}

/* Returns the summary's bytes for the access's epoch. */
HOT_BODY unsigned check_word(struct access_checker *self, struct shadow_word *word, uint64_t word_address,
                             struct new_cell access)
{
    const struct race_thread *thread = self->thread;
    struct shadow_cell *cells = word_cells(word), *same_point = NULL;
    unsigned covered = summary_bytes(access.bytes, access.kind), fresh = access.bytes;
    uint32_t count = word->count;
    for (struct shadow_cell *cell = cells; cell < cells + count; cell++) {
        uint64_t epoch = cell->value;
        unsigned bytes = cell->bytes, kind = cell->kind;
        bool is_own = epoch == access.epoch || epoch_follows(epoch, thread->first_unshared_epoch);
        if (is_own && kind <= CELL_WRITE && cell->kept == access.kept) {
            covered |= summary_bytes(bytes, kind);
            same_point = epoch == access.epoch && cell->point == access.point && kind == access.kind
                             ? cell
                             : same_point;
            fresh &= kind >= access.kind ? ~bytes : ~0U;
            if (kind >= access.kind)
                continue;
        }
        if (!(bytes & access.bytes) || kind > CELL_WRITE)
            continue;
        if (G_UNLIKELY(!clock_knows(thread->clock, epoch))) {
            if (kind | access.kind)
                findings_add(self->findings, thread, word_address, *cell, cell_of(access), NULL);
            continue;
        }
        if (G_UNLIKELY(race_thread_ran_apart(thread, epoch, word_address)) && (kind | access.kind))
            findings_add_apart(self->findings, thread, word_address, *cell, cell_of(access));
        if (kind <= access.kind && cell->kept <= access.kept) {
            if (bytes & ~access.bytes)
                cell->bytes = bytes & ~access.bytes;
            else
                *cell-- = cells[--count];
        }
    }
    word->count = count;
    access.bytes = fresh;
    if (same_point)
        same_point->bytes |= fresh;
    else if (fresh)
        word_add(word, cell_of(access));
    return covered;
}

static unsigned variable_bytes(struct shadow_word *word)
{
    unsigned bytes = 0;
    for (uint32_t i = 0; word->has_variables && i < word->count; i++)
        bytes |= word_cells(word)[i].kind == CELL_VARIABLE ? word_cells(word)[i].bytes : 0;
    return bytes;
}

/* Like check_word, for bytes of variables. An atomic access does not stand for one that may be plain. */
static void check_variable(struct access_checker *self, struct shadow_word *word, uint64_t word_address,
                           struct shadow_cell access)
{
    struct shadow_cell *cells = word_cells(word);
    for (uint32_t i = word->count; i-- > 0;) {
        struct shadow_cell cell = cells[i];
        if (cell.kind > CELL_WRITE || !(cell.bytes & access.bytes))
            continue;
        if (!clock_knows(self->thread->clock, cell.value)) {
            if (cell.kind | access.kind && !(cell.is_atomic && access.is_atomic))
                findings_add_on_variable(self->findings, self->thread, word_address, cell, access);
        } else if (cell.kind <= access.kind && cell.kept <= access.kept &&
                   cell.is_atomic >= access.is_atomic) {
            cells[i].bytes &= ~access.bytes;
            if (!cells[i].bytes)
                cells[i] = cells[--word->count];
        }
    }
    word_add(word, access);
}

/* Checks an access to a word that may have variables. No summary has their bytes, so none is passed over. */
static void check_any_word(struct access_checker *self, struct shadow_page *page, uint64_t word_address,
                           struct shadow_cell access)
{
    struct shadow_word *word = &page->words[word_index(word_address)];
    unsigned variables = variable_bytes(word);
    struct new_cell plain = {access.value, access.point, access.bytes & ~variables, access.kind, access.kept};
    access.bytes &= variables;
    if (access.bytes)
        check_variable(self, word, word_address, access);
    if (!plain.bytes)
        return;
    unsigned covered = check_word(self, word, word_address, plain) & ~summary_bytes(variables, CELL_WRITE);
    bool is_current = epoch_follows(plain.epoch, self->thread->first_unshared_epoch);
    page->summaries[word_index(word_address)] =
        is_current ? summary_tag(self->thread, plain.kept) | covered : 0;
}

/* The program's loads of variables acquire, and belong to the epoch after that. Its stores release, and
 * belong to the epoch before. */
__attribute__((noinline)) static void meet_variables(struct access_checker *self, struct shadow_page *page,
                                                     uint64_t word_address, struct shadow_cell access,
                                                     size_t index)
{
    const struct batch *batch = self->thread->table->context->batch;
    struct shadow_word *word = &page->words[word_index(word_address)];
    bool orders = point_cache_find(self->points, batch, index, &self->history)->owner == OWNER_PROGRAM &&
                  !triage_knows_relaxed(self->thread->table->context->triage, access.point);
    for (uint32_t i = 0; orders && i < word->count; i++) {
        struct shadow_cell cell = word_cells(word)[i];
        if (cell.kind != CELL_VARIABLE || !(cell.bytes & access.bytes))
            continue;
        if (access.kind == CELL_WRITE) {
            access.is_atomic |= sync_give_variable(self->sync, cell_sync(cell));
        } else {
            sync_acquire_variable(self->sync, cell_sync(cell), batch->accesses.instr[index] + 1);
            access.value = self->thread->epoch;
        }
    }
    check_any_word(self, page, word_address, access);
    self->may_spin = access.kind == CELL_READ;
}

/* The access has just been checked as a plain one, and has turned out not to be that. Takes it back, and
 * makes it again if it is an atomic. */
__attribute__((noinline)) static void take_discovery(struct access_checker *self, struct shadow_page *page,
                                                     uint64_t word_address, struct shadow_cell access,
                                                     size_t index)
{
    struct discovery discovery = self->findings->discovery;
    self->findings->discovery.bytes = 0;
    struct shadow_word *word = &page->words[word_index(word_address)];
    struct shadow_cell *cells = word_cells(word);
    for (uint32_t i = word->count; i-- > 0;) {
        if (cells[i].kind != access.kind || cells[i].point != access.point || cells[i].value < access.value)
            continue;
        cells[i].bytes &= ~discovery.bytes;
        if (!cells[i].bytes)
            cells[i] = cells[--word->count];
    }
    page->summaries[word_index(word_address)] = 0;
    if (discovery.kind == DISCOVERED_UNCHANGED)
        return;
    self->findings->is_guessing = discovery.kind == DISCOVERED_POLLED;
    sync_variable_at(self->sync->table, word_address, discovery.bytes)->is_guessed =
        self->findings->is_guessing;
    self->findings->is_guessing = false;
    access.value = self->thread->epoch;
    access.bytes = discovery.bytes;
    meet_variables(self, page, word_address, access, index);
}

struct shadow_cell accesses_cell_of_call(const struct access_checker *self, uint32_t point,
                                         enum cell_kind kind)
{
    const struct race_context *context = self->thread->table->context;
    return (struct shadow_cell){self->thread->epoch, .point = point, .kind = kind,
                                .kept = context->batch->in_function && !context->has_data_filters};
}

/* The common case in a large buffer: the access is to the whole word, and follows all that the word has.
 * Returns false, and changes nothing, in any other. */
static inline bool replace_cells(const struct race_thread *thread, struct shadow_word *word,
                                 struct shadow_cell access)
{
    struct shadow_cell *cells = word->inline_cells;
    unsigned writes = 0, last_write = 0;
    if (word->capacity || word->has_variables)
        return false;
    for (unsigned i = 0; i < word->count; i++) {
        if (cells[i].kind > CELL_WRITE || cells[i].kept > access.kept ||
            !clock_knows(thread->clock, cells[i].value))
            return false;
        writes += cells[i].kind == CELL_WRITE && access.kind == CELL_READ;
        last_write = cells[i].kind == CELL_WRITE ? i : last_write;
    }
    if (writes == INLINE_CELLS)
        return false;
    cells[0] = cells[last_write];
    cells[writes] = access;
    word->count = writes + 1;
    return true;
}

/* Returns the number of bytes from `address` on that replace_cells has taken, within one page. */
static uint64_t replace_words(struct access_checker *self, struct shadow_cell access, uint64_t address,
                              uint64_t size)
{
    const struct race_thread *thread = self->thread;
    struct shadow_page *page = shadow_page(self->shadow, address);
    size_t first = word_index(address), end = MIN(PAGE_WORDS, first + size / WORD_BYTES), next = first;
    uint64_t summary = access.value == thread->epoch
                           ? summary_tag(thread, access.kept) | summary_bytes(UINT8_MAX, access.kind)
                           : 0;
    access.bytes = UINT8_MAX;
    while (next < end && replace_cells(thread, &page->words[next], access))
        page->summaries[next++] = summary;
    return (next - first) * WORD_BYTES;
}

void accesses_check_call(struct access_checker *self, struct shadow_cell access, uint64_t address,
                         uint64_t size)
{
    for (uint64_t step; size > 0; address += step, size -= step) {
        bool is_whole = size >= WORD_BYTES && address % WORD_BYTES == 0 && !self->thread->apart.until;
        if (is_whole && (step = replace_words(self, access, address, size)))
            continue;
        access.bytes = word_bytes(address, size);
        check_any_word(self, shadow_page(self->shadow, address), address - address % WORD_BYTES, access);
        step = MIN(size, WORD_BYTES - address % WORD_BYTES);
    }
}

HOT_BODY void check_access(struct access_checker *self, const struct batch *batch, size_t index,
                           uint64_t size)
{
    const struct recent_point *point = point_cache_find(self->points, batch, index, &self->history);
    if (point->extent >= EXTENT_FIRST_LANE &&
        (point->extent == EXTENT_NONE || !string_read_is_first_lane(batch, index)))
        return;
    struct new_cell access = {.point = point->point,
                              .kind = batch->accesses.kind[index] == ACCESS_WRITE,
                              .kept = access_is_kept(&batch->accesses, index)};
    uint64_t address = batch->accesses.address[index];
    for (uint64_t left = point->extent == EXTENT_ALL ? size : 1; left > 0;) {
        struct shadow_page *page = shadow_page(self->shadow, address);
        struct shadow_word *word = &page->words[word_index(address)];
        access.epoch = self->thread->epoch;
        access.bytes = word_bytes(address, left);
        if (G_UNLIKELY(word->has_variables))
            meet_variables(self, page, address - address % WORD_BYTES, cell_of(access), index);
        else
            page->summaries[word_index(address)] =
                summary_tag(self->thread, access.kept) |
                check_word(self, word, address - address % WORD_BYTES, access);
        if (G_UNLIKELY(self->findings->discovery.bytes))
            take_discovery(self, page, address - address % WORD_BYTES, cell_of(access), index);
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
        lanes offsets = LANES_PICK(addresses[0], addresses[1], 0, 2, 4, 6, 8, 10, 12, 14) % WORD_BYTES;
        lanes bytes = ((((lanes){0} + 1) << sizes % 16) - 1) << offsets;
        lanes is_wide = (lanes)(sizes + offsets > WORD_BYTES);
        *(lanes *)needs =
            bytes << ((lanes)(kinds != ACCESS_READ) & SUMMARY_WRITTEN) | is_wide | ~SUMMARY_BYTES;
    }
}

/* Lists the accesses that may not be repeats. It has no branch that depends on a summary, so the processor
 * loads many of them at once. */
HOT_BODY size_t list_unrepeated(struct shadow *shadow, const struct batch *batch, size_t first, size_t end,
                                uint64_t tag, uint16_t *restrict listed)
{
    int32_t needs[LISTED_AT_ONCE]; /* Their signs extend over the tag. */
    list_needs(batch, first, end, (uint32_t *)needs);
    const uint64_t *addresses = batch->accesses.address;
    uint64_t full = tag | SUMMARY_BYTES;
    size_t count = 0;
#pragma GCC unroll 4
    for (size_t i = first; i < end; i++) {
        uint64_t summary = shadow_page(shadow, addresses[i])->summaries[word_index(addresses[i])];
        listed[count] = (uint16_t)i;
        count += ((summary ^ full) & (uint64_t)(int64_t)needs[i - first]) != 0;
    }
    return count;
}

/* A repeated string instruction has an access for each element, often a byte. Checks those from `first` on as
 * one range for each operand, and returns the next access; or `first` if they are no such thing. */
static size_t check_string(struct access_checker *self, const struct batch *batch, size_t first, size_t end)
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
        check_access(self, batch, first + i, elements * size);
    return first + elements * operands;
}

HOT_BODY void check_range_body(struct access_checker *self, const struct batch *batch, size_t first,
                               size_t end)
{
    struct shadow *shadow = self->shadow;
    size_t epoch_start = first;
    while (first < end && !self->thread->table->is_alone) {
        uint64_t epoch = self->thread->epoch;
        uint16_t listed[LISTED_AT_ONCE];
        size_t next = MIN(end, first + LISTED_AT_ONCE);
        size_t count = list_unrepeated(shadow, batch, first, next, summary_tag(self->thread, true), listed);
        // NOLINTBEGIN(clang-analyzer-core.uninitialized.*): list_unrepeated has stored `count`.
        for (const uint16_t *at = listed; at < listed + count; at++)
            __builtin_prefetch(&shadow_page(shadow, batch->accesses.address[*at])
                                    ->words[word_index(batch->accesses.address[*at])]);
        for (const uint16_t *at = listed; at < listed + count; at++) {
            size_t index = *at;
            // NOLINTEND(clang-analyzer-core.uninitialized.*)
            unsigned shift = (batch->accesses.kind[index] - ACCESS_READ) * SUMMARY_WRITTEN;
            uint64_t tag = summary_tag(self->thread, access_is_kept(&batch->accesses, index));
            if (shift > SUMMARY_WRITTEN ||
                is_repeat(shadow, tag, batch->accesses.address[index], batch->accesses.size[index], shift))
                continue;
            bool may_be_string =
                index + 3 < end && batch->accesses.instr[index + 3] == batch->accesses.instr[index];
            size_t after = G_UNLIKELY(may_be_string) ? check_string(self, batch, index, end) : index;
            if (after == index)
                check_access(self, batch, index, batch->accesses.size[index]);
            if (G_UNLIKELY(after > index || self->thread->epoch != epoch)) {
                epoch_start = next = MAX(after, index + 1);
                break;
            }
            if (G_UNLIKELY(self->may_spin)) {
                self->may_spin = false;
                after = spinning_skip(self->sync, &batch->accesses, epoch_start, index + 1, end);
                if (after > index + 1) {
                    next = after;
                    break;
                }
            }
        }
        first = next;
    }
}
HOT_FUNCTION(check_range, (struct access_checker * self, const struct batch *batch, size_t first, size_t end),
             (self, batch, first, end))

/* A batch lies in one call. Once that has come to the C library's private code, as through the read of a PLT
 * entry, nothing is left to check. */
static inline void check_plain(struct access_checker *self, const struct batch *batch, size_t first,
                               size_t end)
{
    struct point_cache *points = self->points;
    if (end - first > 1 && batch->flow.run_count &&
        batch->flow.runs[batch->flow.run_count - 1].block->module == points->private_module &&
        point_cache_find(points, batch, end - 1, &self->history)->is_private) {
        if (point_cache_find(points, batch, first, &self->history)->is_private)
            return;
        if (point_cache_find(points, batch, first + 1, &self->history)->is_private)
            end = first + 1;
    }
    check_range(self, batch, first, end);
}

static bool was_freed(struct shadow_word *word)
{
    bool found = false;
    for (uint32_t i = 0; i < word->count; i++)
        found |= word_cells(word)[i].is_freed;
    return found;
}

/* The instruction's own release must not dismiss its race with a plain store. But it must dismiss one with a
 * free that it has allowed, and that the scan merely gave first. */
static void release_and_check(struct access_checker *self, struct sync_object *variable,
                              uint64_t word_address, struct shadow_cell access)
{
    struct shadow_word *word = &shadow_page(self->shadow, word_address)->words[word_index(word_address)];
    bool checks_first = was_freed(word);
    if (checks_first)
        check_variable(self, word, word_address, access);
    sync_release_variable(self->sync, variable, self->sync->stamp_turn);
    if (!checks_first)
        check_variable(self, word, word_address, access);
}

static void run_atomic(struct access_checker *self, const struct batch *batch, struct flow_place place)
{
    size_t index = place.access;
    self->sync->stamp_turn = self->thread->previous_turn;
    const struct recent_point *point = point_cache_find(self->points, batch, index, &self->history);
    uint64_t address = batch->accesses.address[index];
    uint64_t left = point->owner == OWNER_PROGRAM ? batch->accesses.size[index] : 0;
    struct shadow_cell access = {self->thread->epoch, .point = point->point, .kind = CELL_WRITE,
                                 .kept = access_is_kept(&batch->accesses, index), .is_atomic = true};
    for (uint64_t step; left > 0; address += step, left -= step) {
        access.bytes = word_bytes(address, left);
        step = MIN(left, WORD_BYTES - address % WORD_BYTES);
        struct sync_object *variable =
            sync_variable_at(self->sync->table, address - address % WORD_BYTES, access.bytes);
        if (G_UNLIKELY(variable->is_guessed))
            findings_dismiss_polled(self->findings, address - address % WORD_BYTES, access.bytes);
        variable->is_guessed = false;
        if (self->thread->table->is_alone)
            continue;
        release_and_check(self, variable, address - address % WORD_BYTES, access);
        results_begin(&self->results, batch, place, access.point, variable);
    }
    self->sync->stamps++;
    self->sync->stamp_epoch = self->thread->epoch;
}

static bool has_atomics(GArray *block_atomics, const struct block *block)
{
    enum { UNKNOWN, WITHOUT, WITH };
    if (G_UNLIKELY(block->shape >= block_atomics->len))
        g_array_set_size(block_atomics, block->shape + 1);
    uint8_t *state = &g_array_index(block_atomics, uint8_t, block->shape);
    if (G_UNLIKELY(*state == UNKNOWN)) {
        *state = WITHOUT;
        for (unsigned i = 0; i < block->op_count; i++)
            *state = block->ops[i].code == OP_ATOMIC ? WITH : *state;
    }
    return *state == WITH;
}

/* Checks from access `next` through those of the atomic instruction, and returns the next after. */
static size_t check_through(struct access_checker *self, const struct batch *batch, size_t next,
                            struct flow_place atomic)
{
    size_t first = next;
    while (next < batch->accesses.count && batch->accesses.instr[next] < atomic.instr)
        next++;
    check_plain(self, batch, first, next);
    atomic.access = next;
    if (next < batch->accesses.count && batch->accesses.instr[next] == atomic.instr)
        run_atomic(self, batch, atomic);
    while (next < batch->accesses.count && batch->accesses.instr[next] == atomic.instr)
        next++;
    return next;
}

void accesses_check(struct access_checker *self, const struct batch *batch)
{
    size_t next = 0;
    uint64_t instr = batch->instr;
    if (G_UNLIKELY(self->results.count))
        results_follow(&self->results, batch);
    for (const struct run *run = batch->flow.runs; run < batch->flow.runs + batch->flow.run_count;
         instr += run++->count) {
        if (G_LIKELY(!has_atomics(self->block_atomics, run->block)))
            continue;
        for (const struct op *op = run->block->ops; op < run->block->ops + run->block->op_count; op++) {
            unsigned offset = (unsigned)op->instruction - run->first;
            if (op->code == OP_ATOMIC && offset < run->count)
                next = check_through(self, batch, next,
                                     (struct flow_place){run, offset, .instr = instr + offset});
        }
    }
    check_plain(self, batch, next, batch->accesses.count);
}

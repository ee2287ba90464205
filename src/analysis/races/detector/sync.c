/* sync.c: synchronisation objects, and ordering through variables.
 *
 * Only time stamps order threads in a trace, and a plain load or store has none. A load may have run as late
 * as its thread's next stamp, and a store as early as the one before; an atomic lies between two. So the
 * merged order can show a reader going ahead before the release that let it:
 *
 *     reader   stamp ... load flag, read data ......................... stamp
 *     writer                                  write data, store flag
 *
 * A variable therefore remembers until when each thread's last acquire may have taken place. A release that
 * may have come before that orders the reader after the fact, and excuses the races that were seen meanwhile.
 */
#include "analysis/races/detector.h"

#define STILL_OPEN UINT64_MAX

enum { GROUP_READERS = 64 };

/* A thread's acquires of one variable between two of its stamps. */
struct reader {
    uint64_t epoch; /* That began with the first. */
    uint64_t since_turn, until_turn;
    uint64_t earlier_until_turn; /* Of those before. */
    uint64_t stamps;
    uint64_t instr, period; /* Of the last load, and from the one before. */
    uint64_t excuse;
    uint64_t group_until_turn; /* In the first of each group: no `until_turn` of the group is later. */
    bool is_uneven;
};

struct sync *sync_new(void)
{
    return g_rc_box_new0(struct sync);
}

static void clear_sync(void *data)
{
    struct sync *sync = data;
    clock_clear(&sync->clock);
    clock_clear(&sync->second);
    g_free(sync->readers);
}

void sync_drop(void *sync)
{
    if (sync)
        g_rc_box_release_full(sync, clear_sync);
}

struct sync *sync_object(struct process *process, uint64_t address)
{
    struct word *word = &shadow_page(&process->shadow, address)->words[word_index(address)];
    const struct mark *marks = word_marks(word);
    for (uint32_t i = 0; i < word->count; i++) {
        if (marks[i].kind == MARK_OBJECT && marks[i].bytes == word_bytes(address, 1))
            return mark_sync(marks[i]);
    }
    struct sync *sync = sync_new();
    word_add(word, (struct mark){(uintptr_t)sync, word_bytes(address, 1), .kind = MARK_OBJECT});
    return sync;
}

static struct freed_variable *freed_place(struct process *process, uint64_t word_address)
{
    return &process->freed[word_address / WORD_BYTES % RECENT_VARIABLES];
}

/* The last decrement of a reference count, and the free, may be merged before the other decrement. */
void sync_forget(void *process, uint64_t word_address, struct mark mark)
{
    struct sync *sync = mark_sync(mark);
    if (mark.kind == MARK_VARIABLE) {
        struct freed_variable *freed = freed_place(process, word_address);
        clock_clear(&sync->clock);
        sync->is_one_way = false;
        sync = freed->sync;
        *freed = (struct freed_variable){word_address, mark_sync(mark)};
    }
    sync_drop(sync);
}

static struct reader *reader_of(struct sync *variable, uint32_t slot)
{
    if (slot >= variable->reader_count) {
        variable->readers = g_renew(struct reader, variable->readers, slot + 1);
        while (variable->reader_count <= slot)
            variable->readers[variable->reader_count++] = (struct reader){0};
    }
    return &variable->readers[slot];
}

static void open_reader(struct race_thread *thread, struct sync *variable, uint64_t epoch,
                        uint64_t since_turn)
{
    struct reader *reader = reader_of(variable, thread->slot);
    if (reader->until_turn == STILL_OPEN)
        return;
    *reader = (struct reader){epoch, since_turn, STILL_OPEN, reader->until_turn, .stamps = thread->stamps};
    variable->readers[thread->slot - thread->slot % GROUP_READERS].group_until_turn = STILL_OPEN;
    g_ptr_array_add(thread->reading, g_rc_box_acquire(variable));
}

/* An access from before the first atomic released or acquired too. */
static void adopt(struct process *process, struct sync *variable, struct mark access)
{
    struct slot *slot = slot_at(process, epoch_slot(access.value));
    struct race_thread *thread = slot->thread;
    bool is_current = thread && access.value >= thread->first_unshared_epoch;
    /* The mark of a write stands for reads too. */
    if (is_current || (thread && access.value >= thread->stamp_epoch))
        open_reader(thread, variable, MAX(access.value, thread->stamp_epoch), thread->stamp_turn);
    if (access.kind == MARK_READ)
        return;
    uint64_t known = MAX(epoch_time(is_current ? thread->epoch : access.value),
                         clock_time(&variable->clock, epoch_slot(access.value)));
    clock_join(&variable->clock, &slot->clock);
    clock_set(&variable->clock, epoch_slot(access.value), known);
    if (is_current)
        thread_tick(thread);
}

static struct mark *add_variable(struct process *process, struct word *word, uint64_t word_address)
{
    struct freed_variable *freed = freed_place(process, word_address);
    struct sync *variable =
        freed->sync && freed->address == word_address ? g_steal_pointer(&freed->sync) : sync_new();
    word_add(word, (struct mark){(uintptr_t)variable, .kind = MARK_VARIABLE});
    word->has_variables = true;
    return &word_marks(word)[word->count - 1];
}

struct sync *sync_variable(struct process *process, uint64_t word_address, unsigned bytes)
{
    struct page *page = shadow_page(&process->shadow, word_address);
    struct word *word = &page->words[word_index(word_address)];
    struct mark *own = NULL;
    for (struct mark *mark = word_marks(word); !own && mark < word_marks(word) + word->count; mark++)
        own = mark->kind == MARK_VARIABLE && mark->bytes & bytes ? mark : NULL;
    own = own ? own : add_variable(process, word, word_address);
    struct sync *variable = mark_sync(*own);
    if ((own->bytes & bytes) == bytes)
        return variable;

    own->bytes |= bytes;
    page->summaries[word_index(word_address)] = 0;
    struct mark *marks = word_marks(word);
    for (uint32_t i = word->count; i-- > 0;) {
        if (marks[i].kind > MARK_WRITE || !(marks[i].bytes & bytes))
            continue;
        adopt(process, variable, marks[i]);
        marks[i].bytes &= ~bytes;
        if (!marks[i].bytes)
            marks[i] = marks[--word->count];
    }
    if (word->has_raced)
        findings_explain(process, word_address, bytes);
    return variable;
}

/* A thread that goes round the same loop and loads again had not seen the release: a loop that works until it
 * is told to stop is not ordered after that from its start. */
static void load_again(struct race_thread *thread, struct reader *reader, uint64_t instr)
{
    uint64_t period = reader->instr ? instr - reader->instr : 0;
    reader->is_uneven |= reader->period && period != reader->period;
    reader->period = period;
    if (reader->excuse && !reader->is_uneven && reader->epoch >= thread->first_unshared_epoch) {
        findings_withdraw_excuse(thread->process, reader->excuse);
        reader->excuse = 0;
    }
}

void variable_acquire(struct race_thread *thread, struct sync *variable, uint64_t instr)
{
    struct reader *reader = reader_of(variable, thread->slot);
    if (reader->until_turn != STILL_OPEN) {
        thread_split_epoch(thread);
        open_reader(thread, variable, thread->epoch, thread->turn);
    } else if (instr && !variable->is_one_way) {
        load_again(thread, reader, instr);
    }
    thread_acquire(thread, &variable->clock);
    reader->stamps = thread->stamps;
    reader->instr = instr;
}

/* Whoever has heard from the reader since is ordered too. */
static void order_late(struct race_thread *writer, struct reader *reader, uint64_t since_turn)
{
    struct process *process = writer->process;
    uint32_t own = epoch_slot(reader->epoch);
    uint64_t found_since = MIN(since_turn, reader->since_turn);
    if (!reader->excuse)
        reader->excuse = ++process->races->excuses;
    for (uint32_t i = 0; i < process->slots->len; i++) {
        struct clock *clock = &slot_at(process, i)->clock;
        if (i == writer->slot || !clock_knows(clock, reader->epoch))
            continue;
        bool from_start = i != own || reader->earlier_until_turn >= since_turn;
        clock_join(clock, writer->clock);
        findings_excuse(process, writer->clock, from_start ? epoch_of(i, 0) : reader->epoch, found_since,
                        reader->excuse);
    }
}

static void order_group(struct race_thread *thread, struct sync *variable, uint32_t first,
                        uint64_t since_turn)
{
    uint64_t until_turn = 0;
    for (uint32_t slot = first; slot < MIN(first + GROUP_READERS, variable->reader_count); slot++) {
        struct reader *reader = &variable->readers[slot];
        if (slot != thread->slot && reader->epoch && reader->until_turn >= since_turn)
            order_late(thread, reader, since_turn);
        until_turn = MAX(until_turn, reader->until_turn);
    }
    variable->readers[first].group_until_turn = until_turn;
}

void variable_release(struct race_thread *thread, struct sync *variable, uint64_t since_turn)
{
    for (uint32_t first = 0; first < variable->reader_count; first += GROUP_READERS) {
        if (variable->readers[first].group_until_turn >= since_turn)
            order_group(thread, variable, first, since_turn);
    }
    thread_release(thread, &variable->clock);
}

void variables_settle(struct race_thread *thread)
{
    thread->settled_stamps = thread->stamps;
    for (guint i = thread->reading->len; i-- > 0;) {
        struct reader *reader = reader_of(thread->reading->pdata[i], thread->slot);
        if (reader->stamps < thread->stamps) {
            reader->until_turn = thread->turn;
            g_ptr_array_remove_index_fast(thread->reading, i);
        }
    }
    if (thread->unsure_epoch) {
        thread_acquire_all(thread, true);
        findings_excuse(thread->process, thread->clock, thread->unsure_epoch, 0,
                        ++thread->process->races->excuses);
        thread->unsure_epoch = 0;
    }
}

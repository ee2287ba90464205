/* Replaying only the retention of a run's events leaves the same blocks and marks as replaying them all. */
#include "model/event_kinds.h"
#include "trace/write/retention.h"
#include "unit.h"

enum { PLACES = 8, SPACING = 64, BASE = 0x1000, EVENTS = 4000 };

/* By place: the tag of the block there, the one that was released last, and the size of its mark; or 0. */
struct heap {
    uint64_t blocks[PLACES], marks[PLACES];
    uint64_t released_block, released_mark;
};

static void replay(struct heap *heap, const struct event *event)
{
    uint64_t address = event->type == EVENT_WATCH ? event->watch.address : event_subject(event);
    size_t place = (address - BASE) / SPACING;
    if (event->type == EVENT_WATCH) {
        heap->marks[place] = event->watch.size;
    } else if (event->type == EVENT_RELEASE) {
        heap->released_block = heap->blocks[place];
        heap->released_mark = heap->marks[place];
        heap->blocks[place] = heap->marks[place] = 0;
    } else if (event->type == EVENT_ALLOCATE && event->allocation.allocator == ALLOCATOR_UNDONE) {
        heap->blocks[place] = heap->released_block;
        heap->marks[place] = heap->released_mark;
    } else if (event->type == EVENT_ALLOCATE) {
        heap->blocks[place] = event->allocation.return_pc;
    }
}

/* Returns how many retained there were. A block's tag is also the pc of the top of its stack. */
static size_t replay_retention(struct heap *heap, const struct retention *retention)
{
    g_autoptr(GPtrArray) retained = g_ptr_array_new();
    retention_list(retention, UINT64_MAX, retained);
    struct buffer log = {0};
    for (guint i = 0; i < retained->len; i++)
        retained_log(retained->pdata[i], &log);
    uint64_t top_pc = 0;
    for (size_t at = 0; at < log.size;) {
        uint64_t values[EVENT_MAX_VALUES] = {0};
        uint32_t header = load_u32(log.bytes + at), type = header >> 8;
        size_t count = header & 15;
        memcpy(values, log.bytes + at + LOG_HEADER_BYTES, count * LOG_VALUE_BYTES);
        at += LOG_HEADER_BYTES + count * LOG_VALUE_BYTES;
        struct event event = {.type = type};
        event_set_fields(&event, values + 1, (uint32_t)count - 1);
        if (type == EVENT_FRAMES)
            top_pc = event.frames.pushed[event_frame_count(&event) - 1].pc;
        if (type == EVENT_ALLOCATE)
            assert_int_equal(top_pc, event.allocation.return_pc);
        replay(heap, &event);
    }
    buffer_free(&log);
    return retained->len;
}

static void happen(struct retention *retention, struct heap *heap, uint32_t thread, struct event event)
{
    const struct return_slot frames[] = {{0x7000, 1}, {0x6000, event.allocation.return_pc}};
    retention_add(retention, thread, &event, (struct slot_stack){frames, G_N_ELEMENTS(frames)});
    replay(heap, &event);
}

static void happen_at_random(struct retention *retention, struct heap *heap, GRand *random, uint64_t ticks)
{
    uint64_t place = g_rand_int(random) % PLACES, address = BASE + place * SPACING,
             size = 16 + 16 * (ticks % 3);
    uint32_t choice = g_rand_int(random) % 16, thread = g_rand_int(random) % 2;
    if (!heap->blocks[place]) {
        happen(retention, heap, thread,
               (struct event){EVENT_ALLOCATE, 4, .ticks = ticks, .allocation = {address, size, 0, ticks}});
    } else if (choice == 0) {
        happen(retention, heap, thread,
               (struct event){EVENT_WATCH, 3, .ticks = ticks, .watch = {0, address, size / 4}});
    } else {
        happen(retention, heap, thread,
               (struct event){EVENT_RELEASE, 2, .ticks = ticks, .release.address = address});
        if (choice == 1)
            happen(retention, heap, thread,
                   (struct event){EVENT_ALLOCATE, 4, .ticks = ticks,
                                  .allocation = {address, 0, ALLOCATOR_UNDONE, 0}});
    }
}

TEST(what_is_retained_is_small_and_leaves_the_same_objects)
{
    for (uint32_t seed = 0; seed < 40; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct retention *retention = retention_new();
        struct heap whole = {0}, replayed = {0};
        for (uint64_t ticks = 1; ticks <= EVENTS; ticks++) {
            happen_at_random(retention, &whole, random, ticks);
            if (seed % 2 && ticks == EVENTS - seed)
                retention_seal(retention);
        }
        assert_in_range(replay_retention(&replayed, retention), 1, 20 * PLACES);
        assert_memory_equal(&replayed, &whole, offsetof(struct heap, released_block));
        retention_free(retention);
    }
}

TEST(a_release_may_arrive_before_its_allocation)
{
    struct retention *retention = retention_new();
    struct heap ignored = {0};
    happen(retention, &ignored, 1, (struct event){EVENT_RELEASE, 2, .ticks = 20, .release.address = BASE});
    happen(retention, &ignored, 0,
           (struct event){EVENT_ALLOCATE, 4, .ticks = 10, .allocation = {BASE, 16, 0, 7}});
    assert_int_equal(replay_retention(&ignored, retention), 0);
    g_autoptr(GPtrArray) retained = g_ptr_array_new();
    retention_list(retention, 15, retained);
    assert_int_equal(retained->len, 2);
    retention_free(retention);
}

TEST(only_the_newest_calls_are_kept)
{
    struct retention *retention = retention_new();
    for (uint64_t i = 1; i <= 2 * (uint64_t)RETENTION_MAX_CALLS; i++)
        retention_add(retention, 0, &(struct event){EVENT_CALL, 7, .ticks = i, .call.arguments = {i}},
                      (struct slot_stack){0});
    g_autoptr(GPtrArray) retained = g_ptr_array_new();
    retention_list(retention, UINT64_MAX, retained);
    assert_int_equal(retained->len, RETENTION_MAX_CALLS);
    assert_int_equal(retained_ticks(retained->pdata[0]), RETENTION_MAX_CALLS + 1);
    retention_free(retention);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_retained_is_small_and_leaves_the_same_objects),
        cmocka_unit_test(a_release_may_arrive_before_its_allocation),
        cmocka_unit_test(only_the_newest_calls_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

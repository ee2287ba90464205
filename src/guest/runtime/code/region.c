#include "guest/runtime/code/region.h"
#include "guest/runtime/code/table.h"
#include "guest/runtime/core/assertion.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/lock.h"

enum { MAX_REGIONS = 4096 };

struct known_region {
    uint64_t start, end;
    bool is_compared;
};

static struct known_region regions[MAX_REGIONS];
static unsigned region_count;
static uint64_t version;
static bool doubts_forks;

static void forget_regions(struct guest_thread *thread, uint64_t start, uint64_t end, bool unmapping)
{
    ASSERT(space_is_locked());
    unsigned old_count = region_count;
    for (unsigned i = 0; i < region_count;) {
        if (regions[i].start >= end || regions[i].end <= start) {
            i++;
            continue;
        }
        table_remove(regions[i].start, regions[i].end);
        regions[i] = regions[--region_count];
    }
    version++;
    for (struct guest_thread *other = threads; other && region_count < old_count; other = other->next)
        thread_request_attention(other, ATTENTION_LOOK_UP);
    channel_ask(thread, (struct guest_request){
                            .kind = REQUEST_FORGET, .address = start, .end = end, .flag = unmapping});
}

void regions_forget(struct guest_thread *thread, uint64_t start, uint64_t end, bool unmapping)
{
    ASSERT(space_is_locked());
    for (unsigned i = 0; i < region_count; i++) {
        if (regions[i].start < end && regions[i].end > start) {
            forget_regions(thread, start, end, unmapping);
            return;
        }
    }
}

void regions_forget_changeable(struct guest_thread *thread, uint64_t start)
{
    for (unsigned i = region_count; i-- > 0;)
        if (i < region_count && regions[i].is_compared && regions[i].end > start)
            forget_regions(thread, regions[i].start, regions[i].end, false);
}

void regions_obey(struct guest_thread *thread, const struct guest_reply *forget)
{
    forget_regions(thread, forget->region_start, forget->region_end, false);
}

void regions_make_room(struct guest_thread *thread)
{
    if (region_count == MAX_REGIONS)
        forget_regions(thread, 0, UINT64_MAX, false);
}

uint64_t regions_version(void)
{
    return version;
}

static void review(struct guest_thread *thread, bool after_fork)
{
    space_lock(thread);
    struct guest_request request = {.kind = REQUEST_REVIEW, .flag = after_fork};
    for (struct guest_reply reply; (reply = channel_ask(thread, request)).kind == REPLY_FORGET;
         request.flag = false)
        regions_obey(thread, &reply);
    space_unlock();
}

void regions_review(struct guest_thread *thread)
{
    review(thread, false);
}

void regions_doubt_forks(void)
{
    doubts_forks = true;
}

void regions_review_after_fork(struct guest_thread *thread)
{
    if (doubts_forks)
        review(thread, true);
}

void regions_note(const struct guest_reply *reply)
{
    ASSERT(space_is_locked() && region_count < MAX_REGIONS);
    for (unsigned i = region_count; i-- > 0;)
        if (regions[i].start == reply->region_start && regions[i].end == reply->region_end)
            return;
    regions[region_count++] =
        (struct known_region){reply->region_start, reply->region_end, reply->is_compared};
}

/* sharers.c: a group is a list, newest first, of which a touch visits only a part.
 *
 * - The valid copies are the first ones, and a write makes them invalid.
 * - A write must also reach the copies that used its bytes. It goes on while `reach` has any of them, and
 *   clears those from `reach`, so at most 64 writes visit a copy.
 * - A read concerns only the copies that hold written bytes. Those are at most 64, on a list of their own.
 *
 * The copy of an ended thread that holds no written bytes counts for one more touch of the line. Then it has
 * expired, and is dropped when it is next visited. */
#include "analysis/sharing/sharers.h"

#include "base/map64.h"

enum { FEW_SHARERS = 8 };

/* Links index `sharers.all`, or are 0. */
struct sharer {
    struct line_copy copy;
    uint64_t reach; /* Has every byte that this copy or an older one has used. */
    uint32_t newer, older, older_writer;
    bool is_writer; /* It is on that list: it holds written bytes, or no touch has looked at it since. */
};

struct sharer_group {
    uint32_t newest, newest_writer; /* In a free group, `newest` is the next free one. */
    uint32_t count, sweep_count;
    uint32_t ended_count; /* As of the line's last touch. */
    bool is_indexed;
};

struct sharers {
    const struct thread_lifetimes *lifetimes;
    GArray *all, *groups; /* The first of each is unused. */
    uint32_t free_sharer, free_group;
    struct map64 index; /* Of the large groups: from group and thread to the sharer. */
};

struct sharers *sharers_new(const struct thread_lifetimes *lifetimes)
{
    struct sharers *sharers = g_new0(struct sharers, 1);
    sharers->lifetimes = lifetimes;
    sharers->all = g_array_set_size(g_array_new(false, true, sizeof(struct sharer)), 1);
    sharers->groups = g_array_set_size(g_array_new(false, true, sizeof(struct sharer_group)), 1);
    return sharers;
}

void sharers_free(struct sharers *sharers)
{
    g_array_unref(sharers->all);
    g_array_unref(sharers->groups);
    map64_clear(&sharers->index);
    g_free(sharers);
}

static struct sharer *sharer_at(const struct sharers *sharers, uint32_t place)
{
    return &g_array_index(sharers->all, struct sharer, place);
}

static struct sharer_group *group_at(const struct sharers *sharers, uint32_t number)
{
    return &g_array_index(sharers->groups, struct sharer_group, number);
}

static uint64_t key_of(uint32_t number, uint32_t thread)
{
    return (uint64_t)thread * UINT32_C(0x9e3779b1) << 32 | number;
}

static void drop(struct sharers *sharers, uint32_t number, uint32_t place)
{
    struct sharer_group *group = group_at(sharers, number);
    struct sharer *sharer = sharer_at(sharers, place);
    if (sharer->is_writer) {
        uint32_t *link = &group->newest_writer;
        while (*link != place)
            link = &sharer_at(sharers, *link)->older_writer;
        *link = sharer->older_writer;
    }
    *(sharer->newer ? &sharer_at(sharers, sharer->newer)->older : &group->newest) = sharer->older;
    if (sharer->older)
        sharer_at(sharers, sharer->older)->newer = sharer->newer;
    if (group->is_indexed)
        map64_remove(&sharers->index, key_of(number, sharer->copy.last.thread));
    group->count--;
    sharer->older = sharers->free_sharer;
    sharers->free_sharer = place;
}

static bool has_expired(const struct sharers *sharers, uint32_t number, const struct sharer *sharer)
{
    uint32_t end_order = lifetime_of(sharers->lifetimes, sharer->copy.last.thread)->end_order;
    return !sharer->is_writer && end_order && end_order <= group_at(sharers, number)->ended_count;
}

/* Returns 0, and frees the group, if only expired copies were left. */
static uint32_t trim(struct sharers *sharers, uint32_t number)
{
    struct sharer_group *group = group_at(sharers, number);
    while (group->newest && has_expired(sharers, number, sharer_at(sharers, group->newest)))
        drop(sharers, number, group->newest);
    if (group->newest)
        return number;
    group->newest = sharers->free_group;
    sharers->free_group = number;
    return 0;
}

/* Drops what has expired from a group that has doubled, and indexes the rest. */
static void sweep(struct sharers *sharers, uint32_t number)
{
    struct sharer_group *group = group_at(sharers, number);
    for (uint32_t place = group->newest, older; place; place = older) {
        const struct sharer *sharer = sharer_at(sharers, place);
        older = sharer->older;
        if (has_expired(sharers, number, sharer))
            drop(sharers, number, place);
        else
            *map64_at(&sharers->index, key_of(number, sharer->copy.last.thread)) = place;
    }
    group->is_indexed = true;
    group->sweep_count = 2 * group->count + FEW_SHARERS;
}

static uint32_t find(const struct sharers *sharers, uint32_t number, uint32_t thread)
{
    if (group_at(sharers, number)->is_indexed)
        return (uint32_t)map64_get(&sharers->index, key_of(number, thread));
    uint32_t place = group_at(sharers, number)->newest;
    while (place && sharer_at(sharers, place)->copy.last.thread != thread)
        place = sharer_at(sharers, place)->older;
    return place;
}

void sharers_take(struct sharers *sharers, uint32_t group, uint32_t thread, struct line_copy *copy)
{
    uint32_t place = find(sharers, group, thread);
    if (!place)
        return;
    *copy = sharer_at(sharers, place)->copy;
    drop(sharers, group, place);
}

static uint32_t new_group(struct sharers *sharers)
{
    if (!sharers->free_group)
        sharers->free_group = g_array_set_size(sharers->groups, sharers->groups->len + 1)->len - 1;
    uint32_t number = sharers->free_group;
    sharers->free_group = group_at(sharers, number)->newest;
    *group_at(sharers, number) = (struct sharer_group){.sweep_count = FEW_SHARERS};
    return number;
}

uint32_t sharers_add(struct sharers *sharers, uint32_t group, const struct line_copy *copy)
{
    uint32_t number = group ? group : new_group(sharers);
    if (!sharers->free_sharer)
        sharers->free_sharer = g_array_set_size(sharers->all, sharers->all->len + 1)->len - 1;
    uint32_t place = sharers->free_sharer;
    sharers->free_sharer = sharer_at(sharers, place)->older;

    struct sharer_group *list = group_at(sharers, number);
    *sharer_at(sharers, place) = (struct sharer){
        .copy = *copy,
        .reach = copy->used | sharer_at(sharers, list->newest)->reach,
        .older = list->newest,
        .older_writer = list->newest_writer,
        .is_writer = true,
    };
    if (list->newest)
        sharer_at(sharers, list->newest)->newer = place;
    list->newest = list->newest_writer = place;
    if (list->is_indexed)
        *map64_at(&sharers->index, key_of(number, copy->last.thread)) = place;
    if (++list->count > list->sweep_count)
        sweep(sharers, number);
    return number;
}

/* Handing data to a new thread, and collecting it from one that has ended, happen once and are no sharing. */
static bool is_previous(const struct thread_lifetimes *lifetimes, const struct line_copy *other,
                        uint32_t thread)
{
    const struct thread_lifetime *lifetime = lifetime_of(lifetimes, other->last.thread);
    return other->last.time_ns >= lifetime_of(lifetimes, thread)->start_ns &&
           !(lifetime->end_order && lifetime->creator == thread);
}

static void weigh(const struct line_copy *other, bool moves, bool depends, struct touch_outcome *outcome)
{
    if (!outcome->depends && (depends || (moves && !outcome->moved)))
        outcome->previous = other->last;
    outcome->moved |= moves;
    outcome->depends |= depends;
}

/* Takes the bytes from every copy: by a write, or without one if `write` is NULL. */
static void take_bytes(struct sharers *sharers, uint32_t number, uint64_t mask,
                       const struct line_touch *write, struct touch_outcome *outcome)
{
    for (uint32_t place = group_at(sharers, number)->newest, older; place; place = older) {
        struct sharer *sharer = sharer_at(sharers, place);
        struct line_copy *other = &sharer->copy;
        if (!other->valid && !(sharer->reach & mask))
            break;
        older = sharer->older;
        bool is_expired = has_expired(sharers, number, sharer);
        if (write && !is_expired && is_previous(sharers->lifetimes, other, write->thread))
            weigh(other, other->valid, mask & other->used, outcome);
        other->valid &= !write;
        other->thought_false = false;
        other->used &= ~mask;
        other->written &= ~mask;
        sharer->reach &= ~mask;
        if (is_expired || !other->used)
            drop(sharers, number, place);
    }
}

uint32_t sharers_meet(struct sharers *sharers, uint32_t group, const struct line_copy *own,
                      const struct line_touch *touch, struct touch_outcome *outcome)
{
    uint64_t mask = byte_mask(touch->offset, touch->size);
    if (touch->writes)
        take_bytes(sharers, group, mask, touch, outcome);
    for (uint32_t *link = &group_at(sharers, group)->newest_writer; *link;) {
        struct sharer *sharer = sharer_at(sharers, *link);
        const struct line_copy *other = &sharer->copy;
        sharer->is_writer = other->written;
        if (!sharer->is_writer) {
            *link = sharer->older_writer;
            continue;
        }
        if (!touch->writes && is_previous(sharers->lifetimes, other, touch->thread))
            weigh(other, !own->valid, mask & other->written & ~own->used, outcome);
        link = &sharer->older_writer;
    }
    group_at(sharers, group)->ended_count = sharers->lifetimes->ended_count;
    return trim(sharers, group);
}

uint32_t sharers_forget(struct sharers *sharers, uint32_t group, uint64_t mask)
{
    take_bytes(sharers, group, mask, NULL, NULL);
    return trim(sharers, group);
}

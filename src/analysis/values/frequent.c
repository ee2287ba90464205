#include "analysis/values/frequent.h"

void frequent_init(struct frequent *frequent)
{
    *frequent = (struct frequent){.values = g_array_new(false, false, sizeof(struct frequency))};
}

void frequent_clear(struct frequent *frequent)
{
    g_array_unref(frequent->values);
    map64_clear(&frequent->places);
}

static bool add(struct frequent *frequent, struct frequency frequency)
{
    uint64_t *place = map64_at(&frequent->places, (uint64_t)frequency.value);
    if (*place) {
        g_array_index(frequent->values, struct frequency, *place - 1).count += frequency.count;
        return false;
    }
    *place = g_array_append_val(frequent->values, frequency)->len;
    return true;
}

bool frequent_add(struct frequent *frequent, int64_t value)
{
    return add(frequent, (struct frequency){value, 1, frequent->missed});
}

static size_t count_above(const GArray *values, uint64_t bar)
{
    size_t count = 0;
    for (guint i = 0; i < values->len; i++) {
        const struct frequency *frequency = &g_array_index(values, struct frequency, i);
        count += frequency->count + frequency->missed > bar;
    }
    return count;
}

size_t frequent_prune(struct frequent *frequent)
{
    struct frequent old = *frequent;
    uint64_t step = 1;
    while (count_above(old.values, old.missed + step) > old.values->len / 2)
        step *= 2;
    frequent_init(frequent);
    frequent->missed = old.missed + step;
    for (guint i = 0; i < old.values->len; i++) {
        struct frequency frequency = g_array_index(old.values, struct frequency, i);
        if (frequency.count + frequency.missed > frequent->missed)
            add(frequent, frequency);
    }
    size_t dropped = old.values->len - frequent->values->len;
    frequent_clear(&old);
    return dropped;
}

static int compare_frequencies(const void *left, const void *right)
{
    const struct frequency *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->value > b->value) - (a->value < b->value);
}

void frequent_sort(struct frequent *frequent)
{
    map64_clear(&frequent->places);
    g_array_sort(frequent->values, compare_frequencies);
}

#include "record/code/space/target_table.h"

#include <glib.h>

enum { FIRST_TARGET_CAPACITY = 1024 };

struct waiting_link {
    uint32_t link_number, next;
};

void target_table_clear(struct target_table *table)
{
    g_free(table->targets);
    buffer_free(&table->waiting_links);
}

/* Nearby pcs stay near in the table, since they are asked for together. */
static struct target *probe(const struct target_table *table, uint64_t key)
{
    uint64_t place = (key >> 8) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (place += (key & 0xff) >> 2;; place++) {
        struct target *target = &table->targets[place & (table->capacity - 1)];
        if (target->key == key || target->key == 0)
            return target;
    }
}

static void grow(struct target_table *table)
{
    g_autofree struct target *old = table->targets;
    uint32_t old_capacity = table->capacity;
    table->capacity = old_capacity ? 4 * old_capacity : FIRST_TARGET_CAPACITY;
    table->targets = g_new0(struct target, table->capacity);
    for (uint32_t i = 0; i < old_capacity; i++)
        if (old[i].key)
            *probe(table, old[i].key) = old[i];
}

struct target *target_table_at(struct target_table *table, uint64_t key)
{
    struct target *target = table->capacity ? probe(table, key) : NULL;
    if (target && target->key)
        return target;
    if (!target || 2 * table->count >= table->capacity) {
        grow(table);
        target = probe(table, key);
    }
    table->count++;
    target->key = key;
    return target;
}

void target_table_push_link(struct target_table *table, struct target *target, uint32_t link_number)
{
    struct waiting_link link = {link_number, target->waiting};
    buffer_put(&table->waiting_links, &link, sizeof link);
    target->waiting = (uint32_t)(table->waiting_links.size / sizeof link);
}

uint32_t target_table_pop_link(const struct target_table *table, struct target *target)
{
    g_assert(target->waiting);
    const struct waiting_link *link =
        (const struct waiting_link *)table->waiting_links.bytes + target->waiting - 1;
    target->waiting = link->next;
    return link->link_number;
}

/* slot_table.h: which thread of a family has which slot of the shared data file. A slot is free again once
 * the workers have written all that its thread logged. Only the thread that serves the family uses the table.
 */
#ifndef FURROW_RECORD_SERVER_SLOT_TABLE_H
#define FURROW_RECORD_SERVER_SLOT_TABLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct served_thread;

struct slot_table {
    GPtrArray *threads;    /* By slot index; NULL where there is none. */
    GAsyncQueue *drained;  /* For stream_new. */
    unsigned stream_count; /* Of streams that have yet to be taken from `drained`. */
    uint32_t last_serial;
};

void slot_table_init(struct slot_table *table);
void slot_table_clear(struct slot_table *table); /* Waits until every stream has drained. */

bool slot_table_find_free(struct slot_table *table, uint32_t *index);
/* Gives a free slot to a thread that has a stream for it. Returns a number that tells the thread from earlier
 * users of the slot. */
uint32_t slot_table_occupy(struct slot_table *table, uint32_t index, struct served_thread *thread);
void slot_table_vacate(struct slot_table *table, uint32_t index);

/* No slot from here on has been used. */
static inline uint32_t slot_table_end(const struct slot_table *table)
{
    return table->threads->len;
}

/* Or NULL. `index` is untrusted. */
static inline struct served_thread *slot_table_thread(const struct slot_table *table, uint32_t index)
{
    return index < table->threads->len ? table->threads->pdata[index] : NULL;
}

/* How many streams are in use, or closed and not yet written. */
unsigned slot_table_undrained_count(const struct slot_table *table);

#endif

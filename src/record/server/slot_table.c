#include "record/server/slot_table.h"

#include "guest/abi/protocol.h"

void slot_table_init(struct slot_table *table)
{
    *table = (struct slot_table){.threads = g_ptr_array_new(), .drained = g_async_queue_new()};
}

void slot_table_clear(struct slot_table *table)
{
    for (; table->stream_count > 0; table->stream_count--)
        g_async_queue_pop(table->drained);
    g_ptr_array_free(table->threads, true);
    g_async_queue_unref(table->drained);
}

bool slot_table_find_free(struct slot_table *table, uint32_t *index)
{
    void *drained = g_async_queue_try_pop(table->drained);
    if (drained) {
        table->stream_count--;
        *index = GPOINTER_TO_UINT(drained) - 1;
        if (*index < MAX_SLOTS)
            return true;
    }
    if (table->threads->len == MAX_SLOTS)
        return false;
    *index = table->threads->len;
    g_ptr_array_add(table->threads, NULL);
    return true;
}

uint32_t slot_table_occupy(struct slot_table *table, uint32_t index, struct served_thread *thread)
{
    g_assert(index < table->threads->len && !table->threads->pdata[index]);
    table->threads->pdata[index] = thread;
    table->stream_count++;
    return ++table->last_serial;
}

unsigned slot_table_undrained_count(const struct slot_table *table)
{
    return table->stream_count - (unsigned)g_async_queue_length(table->drained);
}

void slot_table_vacate(struct slot_table *table, uint32_t index)
{
    g_assert(slot_table_thread(table, index));
    table->threads->pdata[index] = NULL;
}

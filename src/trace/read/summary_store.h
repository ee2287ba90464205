/* summary_store.h: the frames of function summaries that the catalog has met. The trace's lock guards it. */
#ifndef FURROW_TRACE_READ_SUMMARY_STORE_H
#define FURROW_TRACE_READ_SUMMARY_STORE_H

#include <glib.h>
#include <stdint.h>

/* A store is a table by module. Free it with g_hash_table_unref. */
GHashTable *summary_store_new(void);
void summary_store_add(GHashTable *store, uint32_t module, uint64_t frame_offset);

#endif

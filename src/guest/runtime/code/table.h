/* table.h: the branch tables, which lead from a guest pc to the entry of its translation in the thread's
 * mode. */
#ifndef FURROW_GUEST_RUNTIME_CODE_TABLE_H
#define FURROW_GUEST_RUNTIME_CODE_TABLE_H

#include "guest/runtime/core/thread.h"

struct table_choice {
    uint8_t mode;
};
THREAD_STATE(table_choice_of, table_choice, table)

static inline unsigned table_mode(const struct guest_thread *thread)
{
    return table_choice_of(thread)->mode;
}

static inline bool table_is_selected(const struct guest_thread *thread, unsigned mode)
{
    return thread->table_state && table_mode(thread) == mode;
}

bool table_select(struct guest_thread *thread, unsigned mode); /* False if there is no memory for it. */
uint64_t table_find(const struct guest_thread *thread, uint64_t guest_pc); /* 0 if there is none. */

/* These need the lock. */
bool table_insert(const struct guest_thread *thread, uint64_t guest_pc, uint64_t entry);
void table_remove(uint64_t start, uint64_t end); /* In every mode. */

#endif

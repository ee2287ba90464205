/* lock.h: "the lock", which guards the runtime's global variables. Those belong to one address space. The
 * runtime's signal handler never takes it. */
#ifndef FURROW_GUEST_RUNTIME_CORE_LOCK_H
#define FURROW_GUEST_RUNTIME_CORE_LOCK_H

#include "guest/runtime/core/thread.h"

void space_lock(struct guest_thread *thread); /* NULL for a thread that has not been installed. */
void space_unlock(void);
bool space_is_locked(void); /* By any thread. It is for assertions. */
void space_unlock_for(const struct guest_thread *dead);

/* For a fork that waits for its child, as vfork does: once the child has its copy of the memory, any thread
 * may take the lock from the parent. The parent offers it before the call and reclaims it afterwards. */
bool space_offer_lock(
    const struct guest_thread *parent);        /* False if there is an offer in the family already. */
void space_confirm_offer(uint32_t parent_tid); /* By the child. */
void space_reclaim_lock(struct guest_thread *parent);

#endif

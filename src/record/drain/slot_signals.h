/* slot_signals.h: gets the attention of a traced thread through its slot. Thread safe. */
#ifndef FURROW_RECORD_DRAIN_SLOT_SIGNALS_H
#define FURROW_RECORD_DRAIN_SLOT_SIGNALS_H

#include "guest/abi/protocol.h"

/* Makes the thread stop at its next safe point. */
void slot_kick(struct thread_slot *slot, enum attention attention);
/* Sets one of the slot's futexes, and wakes the thread if it sleeps. */
void slot_signal(struct thread_slot *slot, _Atomic uint32_t *word, uint32_t value);

#endif

#include "guest/runtime/signals/access.h"

/* The kernel blocks a parked signal, so a fault with it would kill the process. */
uint64_t guest_peek_with_parked_signals(struct guest_thread *thread, uint64_t address)
{
    signals_hold(thread);
    uint64_t word = try_load(address);
    signals_release(thread);
    return word;
}

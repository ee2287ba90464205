#include "record/drain/slot_signals.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void slot_kick(struct thread_slot *slot, enum attention attention)
{
    slot->attention |= attention;
    slot->limit = 0;
}

void slot_signal(struct thread_slot *slot, _Atomic uint32_t *word, uint32_t value)
{
    *word = value;
    if (slot->thread_asleep)
        syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

#include "analysis/races/detector/channels.h"

#include "arch/arch.h"

enum { FIRST_OWN_DESCRIPTOR = 3 };

void channels_init(struct channels *channels)
{
    *channels = (struct channels){.files = g_hash_table_new(NULL, NULL)};
}

void channels_clear(struct channels *channels)
{
    clock_clear(&channels->clock);
    g_hash_table_destroy(channels->files);
}

void channels_begin_call(struct channels *channels, struct race_thread *thread, struct channel_call *pending,
                         const struct syscall_event *call)
{
    unsigned effects = trace_info(thread->table->context->trace)->arch->syscall_effects(call->number);
    void *descriptor = GUINT_TO_POINTER((uint32_t)call->arguments[0]);
    if (effects & SYSCALL_ON_DESCRIPTOR && ((uint32_t)call->arguments[0] < FIRST_OWN_DESCRIPTOR ||
                                            g_hash_table_contains(channels->files, descriptor)))
        effects &= ~(SYSCALL_SENDS | SYSCALL_RECEIVES);
    if (effects & SYSCALL_CLOSES)
        g_hash_table_remove(channels->files, descriptor);
    pending->effects = effects;
    pending->is_under_way = true;
    if (effects & SYSCALL_SENDS)
        race_thread_release(thread, &channels->clock);
    else
        race_thread_tick(thread); /* So that a load of the current epoch is a recent one. */
}

void channels_end_call(struct channels *channels, struct race_thread *thread, struct channel_call *pending,
                       uint64_t result)
{
    unsigned effects = pending->effects;
    pending->effects = 0;
    pending->is_under_way = false;
    if ((int64_t)result < 0)
        return;
    if (effects & SYSCALL_OPENS)
        g_hash_table_add(channels->files, GUINT_TO_POINTER((uint32_t)result));
    if (effects & SYSCALL_RECEIVES && (result > 0 || effects & SYSCALL_ON_DESCRIPTOR))
        race_thread_acquire(thread, &channels->clock);
}

void channels_take_signal(struct channels *channels, struct race_thread *thread)
{
    race_thread_acquire(thread, &channels->clock);
}

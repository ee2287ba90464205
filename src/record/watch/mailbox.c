#include "record/watch/mailbox.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void mailbox_init(struct mailbox *mailbox, _Atomic uint32_t *asleep)
{
    mailbox->queue = g_async_queue_new_full(g_free);
    mailbox->was_woken = false;
    mailbox->asleep = asleep;
}

void mailbox_clear(struct mailbox *mailbox)
{
    g_async_queue_unref(mailbox->queue);
}

void mailbox_wake(struct mailbox *mailbox)
{
    mailbox->was_woken = true;
    *mailbox->asleep = 0;
    syscall(SYS_futex, mailbox->asleep, FUTEX_WAKE, 1);
}

void mailbox_post(struct mailbox *mailbox, struct mail mail)
{
    struct mail *copy = g_new(struct mail, 1);
    *copy = mail;
    g_async_queue_push(mailbox->queue, copy);
    mailbox_wake(mailbox);
}

bool mailbox_take(struct mailbox *mailbox, struct mail *out)
{
    g_autofree struct mail *mail = g_async_queue_try_pop(mailbox->queue);
    if (mail)
        *out = *mail;
    return mail;
}

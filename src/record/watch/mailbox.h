/* mailbox.h: how other threads of the supervisor reach the thread that serves a family. Thread safe. */
#ifndef FURROW_RECORD_WATCH_MAILBOX_H
#define FURROW_RECORD_WATCH_MAILBOX_H

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum mail_kind { MAIL_DIED, MAIL_EXECED };

/* News of one of the family's processes. */
struct mail {
    uint32_t watch; /* The process's number in the process watch. */
    enum mail_kind kind;
};

struct mailbox {
    GAsyncQueue *queue;
    _Atomic bool was_woken;   /* The server clears this, and then looks for mail and for changes to code. */
    _Atomic uint32_t *asleep; /* The futex on which it sleeps. */
};

void mailbox_init(struct mailbox *mailbox, _Atomic uint32_t *asleep);
void mailbox_clear(struct mailbox *mailbox);

void mailbox_wake(struct mailbox *mailbox);
void mailbox_post(struct mailbox *mailbox, struct mail mail); /* And wakes the server. */
bool mailbox_take(struct mailbox *mailbox, struct mail *out); /* False if it is empty. */

#endif

/* code_watch.h: code that is translated once can still be changed from outside its mapping: through its file,
 * through /proc/PID/mem or with ptrace, by any process of the recording. The watch knows which files hold
 * such code, and carries word of each change to every family. Thread safe. */
#ifndef FURROW_RECORD_WATCH_CODE_WATCH_H
#define FURROW_RECORD_WATCH_CODE_WATCH_H

#include "guest/abi/protocol.h"
#include "record/os/procfs.h"
#include "record/watch/process_watch.h"

struct code_watch;
struct code_file;
struct code_watch_member;

/* A change to the file with this key; or, with FILE_UNKNOWN, to these addresses in any process. */
struct code_change {
    uint64_t file_key, start, end;
};

struct code_watch *code_watch_new(struct process_watch *processes);
void code_watch_free(struct code_watch *watch);

/* Writes to a file are reported for as long as someone holds it. The last two accept NULL. */
struct code_file *code_watch_hold(struct code_watch *watch, uint64_t file_key);
struct code_file *code_file_share(struct code_file *file);
void code_file_release(struct code_file *file);

bool code_watch_is_held(struct code_watch *watch, uint64_t file_key);
/* Whether some process can write to the area's file unseen: through a shared mapping, or with io_uring. Hold
 * the file first, so that a later mapping is reported. */
bool code_watch_is_aliased(struct code_watch *watch, uint64_t file_key, const struct area *area);
bool code_watch_has_rings(struct code_watch *watch); /* Some family uses io_uring. */

/* Wakes every family, and returns the number of the change. */
uint64_t code_watch_announce(struct code_watch *watch, struct code_change change);
bool code_watch_is_applied(struct code_watch *watch, uint64_t number); /* By every family. */

/* The rest are for the thread that serves a family. The watch keeps the family's filter of code files up to
 * date, and wakes its mailbox for each change. */
struct code_watch_member *code_watch_join(struct code_watch *watch, struct mailbox *mailbox,
                                          struct control_block *control);
void code_watch_leave(struct code_watch_member *member);
/* Notes that the family uses io_uring. Returns whether the thread has a descriptor open through which a ring
 * can change code. */
bool code_watch_note_ring(struct code_watch_member *member, pid_t tid);
/* Calls `apply` for each change that the family has not had yet. */
void code_watch_deliver(struct code_watch_member *member,
                        void (*apply)(void *context, const struct code_change *change), void *context);

#endif

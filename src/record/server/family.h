/* family.h: a program started by an exec or an attach, with everything that it forks. Its processes share one
 * code cache and one server thread. Only that thread may use what is declared here, but for family_post and
 * family_wake. */
#ifndef FURROW_RECORD_SERVER_FAMILY_H
#define FURROW_RECORD_SERVER_FAMILY_H

#include "guest/abi/protocol.h"
#include "record/os/shared_file.h"
#include "record/server/recorder.h"

#include <linux/futex.h>

struct family_memory {
    struct shared_file code, data;
    uint64_t runtime_address;
};

/* What a process that moves between families is called in the trace. */
struct trace_identity {
    uint32_t image;
    const uint32_t *trace_threads; /* One for each thread. */
};

struct served_process {
    struct family *family;
    struct space *space;
    GQueue threads;
    GList link;      /* In the family. */
    pid_t pid, ppid; /* The pid is 0 until the process is known to exist. */
    uint32_t image, parent_image, watch;
    uint64_t clone_flags; /* That made it. */
    char *exe, **argv;
    bool is_new;    /* Rather than an exec in a process that was counted already. */
    bool foreign;   /* It sees other ids than the supervisor does. */
    bool is_moving; /* Its recording goes on in another family. */
    struct image_end end;
    char *native_exec,
        *native_exec_path; /* Why the exec that it is trying will not be followed, and of what. */
    uint64_t native_exec_ns, leaving_since_ns;
};

struct served_thread {
    struct served_process *process;
    GList link;             /* In the process. */
    pid_t tid, creator_tid; /* The tid is 0 until the thread is known to exist. */
    uint32_t slot_index, serial;
    uint32_t trace_thread;
    struct thread_start start; /* Its creator and stack are filled in before it begins. */
    uint64_t reserved_ns;
    struct thread_slot *slot;
    struct stream *stream; /* Owns the slot's mapping. */
};

struct family {
    struct recorder *recorder;
    struct family_memory memory;
    struct control_block *control;
    struct code_cache *cache;
    GQueue processes;
    GPtrArray *threads;         /* By slot index; NULL where there is none. */
    GAsyncQueue *drained_slots; /* Indexes plus 1, as the workers finish with them. */
    unsigned stream_count;
    uint32_t serial;
    GAsyncQueue *mail;
    _Atomic bool has_mail;
    struct robust_list_head robust_head;
    struct robust_list robust_entry;
};

/* family.c. The thread that creates a family must serve it, which returns when it has ended, and frees it. */
struct family *family_new(struct recorder *recorder, const struct family_memory *memory,
                          const struct runtime_config *config, const char *key);
void family_serve(struct family *family);
void family_post(struct family *family, uint32_t watch, enum mail_kind kind);
void family_wake(struct family *family);

/* request.c */
void request_serve(struct served_thread *thread);

/* process.c */
struct served_process *process_start(struct family *family, const struct image_start *image,
                                     const struct trace_identity *identity, pid_t tid);
struct served_process *process_reserve(struct served_thread *creator, uint64_t clone_flags);
void process_begin(struct served_process *process, pid_t pid);
void process_died(struct served_process *process);
void process_execed(struct served_process *process);
void process_release(struct served_process *process); /* Asks its threads to leave. */
void process_abandon(struct served_process *process); /* Ends its recording without waiting for them. */
/* Puts a program that runs natively from its start into the trace, and warns of it. */
void process_note_unrecorded(struct recorder *recorder, const struct image_start *image, const char *reason);

struct image_end image_end_from_status(int status); /* As wait gives it. */
/* An exec that is not followed shows only in that the process has lost its runtime. It may be freed. */
bool process_check_native_exec(struct served_process *process);

struct served_thread *thread_reserve(struct served_process *process); /* NULL if there is no slot. */
void thread_begin(struct served_thread *thread, pid_t tid);
void thread_continue(struct served_thread *thread, pid_t tid, uint32_t trace_thread);
void thread_end(struct served_thread *thread); /* Its process ends with its last thread. */

#endif

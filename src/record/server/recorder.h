/* recorder.h: what all of the supervisor's threads share. Everything here is thread safe.
 *
 * The main thread watches for deaths and talks to the front. Each family has a thread that serves it, and
 * that alone touches its processes and code. Workers encode buffers. */
#ifndef FURROW_RECORD_SERVER_RECORDER_H
#define FURROW_RECORD_SERVER_RECORDER_H

#include "record/launch/record.h"
#include "trace/write/writer.h"

#include <glib.h>
#include <stdatomic.h>

struct family;

/* Something for a family's thread to do about one of its processes. */
enum mail_kind { MAIL_DIED, MAIL_EXECED };

struct recorder {
    const struct record_options *options;
    struct writer *writer;
    struct live_sender *sender; /* Where the writer of a live trace writes; otherwise NULL. */
    struct drain *drain;
    struct modules *modules;
    struct code_watch *code_watch;
    struct retired_caches *retired;
    struct hooks *hooks;
    struct program_choice *choice;
    int epoll_fd, wake_fd;

    _Atomic uint64_t instructions, threads, processes;
    _Atomic unsigned holds;      /* The recording is over when nothing holds it. */
    _Atomic bool releasing;      /* Every process is to go on natively. */
    _Atomic bool command_ended;  /* Spent processes are then not waited for. */
    _Atomic bool killing;        /* Every process is to end. */
    _Atomic uint32_t root_image; /* The latest of the process that was started, if it ended under our eyes. */
    pid_t root_pid;

    GMutex lock;
    GHashTable *watches; /* Of struct watch, by number. */
    uint32_t watch_count;
};

void recorder_init(struct recorder *recorder, const struct record_options *options, struct writer *writer);
void recorder_clear(struct recorder *recorder); /* Waits for the workers. The writer stays open. */

void recorder_hold(struct recorder *recorder);
void recorder_let_go(struct recorder *recorder);
void recorder_wake(struct recorder *recorder); /* The main thread. */
void recorder_release(struct recorder *recorder);
void recorder_kill(struct recorder *recorder); /* Every watched process, and any that is watched later. */

/* Tells the user, and notes it in the trace. A kind that is a loss makes the trace incomplete. */
G_GNUC_PRINTF(4, 5)
void recorder_warn(struct recorder *recorder, enum note_kind kind, uint32_t image, const char *format, ...);

/* The family gets MAIL_DIED with the returned number when the process ends. Numbers are above 0. */
uint32_t recorder_watch(struct recorder *recorder, struct family *family, pid_t pid, const char *exe);
/* Returns the status that the process ended with, as wait gives it, or -1 if that cannot be found out. */
int recorder_watched_status(struct recorder *recorder, uint32_t number);
void recorder_unwatch(struct recorder *recorder, uint32_t number);
/* Does nothing if the process is no longer watched. */
void recorder_post(struct recorder *recorder, uint32_t number, enum mail_kind kind);
/* Appends the pids of the family's processes. */
void recorder_list_watched(struct recorder *recorder, const struct family *family, GArray *pids);
/* "sleep (pid 12), cat (pid 13)", for the processes being recorded; NULL if there is none. */
char *recorder_describe_watched(struct recorder *recorder);

#endif

/* wrappers.h: notices when a wrapper, such as a shell script, got the windows that were meant for a program
 * that it runs. Thread safe.
 *
 * A process goes on natively after its last window, and nothing shows what it starts then. So a program that
 * may be a wrapper lingers: it is followed further, unrecorded, and is said to be spent. A program that a
 * spent process starts is late. It gets no windows, and runs natively unless it may be a wrapper too. */
#ifndef FURROW_RECORD_PROGRAMS_WRAPPERS_H
#define FURROW_RECORD_PROGRAMS_WRAPPERS_H

#include "guest/abi/protocol.h"
#include "record/options/sink.h"

struct wrappers *wrappers_new(const struct record_options *options);
void wrappers_free(struct wrappers *wrappers);

/* For a program that a spent process has just started. Returns whether it is to be followed. */
bool wrappers_admit(struct wrappers *wrappers, const struct image_start *image);
/* Adapts the schedule of a selected program that is about to start. */
void wrappers_adapt(struct wrappers *wrappers, const struct image_start *image, struct schedule *schedule);
void wrappers_note_thread(struct wrappers *wrappers, const char *exe,
                          const struct thread_slot *slot); /* As it ends. */

/* When all programs have ended, or the recording `was_stopped` before that. */
void wrappers_report(const struct wrappers *wrappers, struct record_sink *sink, bool was_stopped);

#endif

/* program_choice.h: which programs are recorded, and whether the triggers ever fired; if not, why. Thread
 * safe. */
#ifndef FURROW_RECORD_PROGRAMS_PROGRAM_CHOICE_H
#define FURROW_RECORD_PROGRAMS_PROGRAM_CHOICE_H

#include "guest/abi/protocol.h"
#include "record/launch/record.h"

struct outcome;
struct recorder;

struct outcome *outcome_new(const struct record_options *options);
void outcome_free(struct outcome *outcome);

/* What the runtime is to do in a program that is about to start. */
struct runtime_config outcome_runtime_config(struct outcome *outcome, const struct image_start *image);
/* Before that, if the program's process is spent; see wrappers.h. Returns whether it is to be followed. */
bool outcome_admit_late(struct outcome *outcome, const struct image_start *image);
void outcome_note_thread(struct outcome *outcome, const char *exe,
                         const struct thread_slot *slot); /* As it ends. */

/* Warns of each trigger that has had no effect. False if a name matched nothing. */
bool outcome_report(struct recorder *recorder);

#endif

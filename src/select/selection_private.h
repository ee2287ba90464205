/* selection_private.h: the insides of a selection, for the files of this folder. */
#ifndef FURROW_SELECT_SELECTION_PRIVATE_H
#define FURROW_SELECT_SELECTION_PRIVATE_H

#include "scan/scan.h"
#include "select/functions.h"
#include "select/narrowing.h"
#include "select/windows.h"

enum { ALL_KINDS = KIND_BIT(ACCESS_KINDS) - 1 };

/* What threads are picked by. */
enum { BY_EXE, BY_PID, BY_TID, PROPERTIES };

struct selection {
    struct trace *trace;
    char **globs[PROPERTIES]; /* NULL for any. */
    GArray *threads;          /* Of uint32_t: the selected ones among those that `verdicts` has. */
    GByteArray *verdicts;     /* By thread: whether it is selected. */
    uint64_t from, end;
    struct windows *windows; /* Or NULL for all. */

    unsigned kinds;
    bool keeps_events;
    char **function_names, **watches;
    struct functions *functions; /* Or NULL. */
    bool no_stack, shared;

    struct shared_bytes *shared_bytes; /* Made by the first scan that needs them. */
    bool was_read;                     /* A scan has reached its end. */
    GError *failure;                   /* What a scan found out at its end. */
    const char *caveat;
    struct rows *rows;

    /* Of a part: what it borrows all but its threads, failure and rows from. Otherwise NULL. */
    struct selection *whole;
    struct narrowing narrowing;
};

/* It has judged no thread yet. */
struct selection *selection_of_everything(struct trace *trace);
/* Says whether the next thread is selected, in place of the criteria. */
void selection_judge(const struct selection *selection, bool selected);
bool selection_has_thread(const struct selection *selection, uint32_t thread);
/* A part that has read all of the whole's scope has found out what is wrong with that. */
void selection_pass_on_failure(struct selection *part);

static inline bool selection_needs_objects(const struct selection *selection)
{
    return selection->watches || selection->no_stack;
}

void rows_free(struct rows *rows); /* Accepts NULL. */

#endif

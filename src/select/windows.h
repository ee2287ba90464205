/* windows.h: the windows that --window names, and what the trace turns out to have of them. */
#ifndef FURROW_SELECT_WINDOWS_H
#define FURROW_SELECT_WINDOWS_H

#include "trace/read/trace.h"

struct windows;

/* `numbers` is of uint64_t. Instructions `from` up to `end` are selected. */
struct windows *windows_new(const GArray *numbers, uint64_t from, uint64_t end);
void windows_free(struct windows *windows); /* Accepts NULL. */

bool windows_have(const struct windows *windows, uint64_t number);

/* Takes in the stretches of a selected thread. A live trace has only those of the latest chunk. */
void windows_note(struct windows *windows, const struct trace_thread *thread);
/* Fails unless each window has some of the selected instructions in what was noted. */
bool windows_check(const struct windows *windows, GError **error);

#endif

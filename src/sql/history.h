/* history.h: all that objects/objects.h ever had at each address. Add every change, and then ask. Use it from
 * one thread at a time. */
#ifndef FURROW_SQL_HISTORY_H
#define FURROW_SQL_HISTORY_H

#include "objects/objects.h"
#include "select/narrowing.h"

struct history;

struct history *history_new(void);
void history_free(struct history *history); /* Accepts NULL. */

/* `changes` is of struct object_change, and they happen at once. */
void history_add(struct history *history, const GArray *changes, int64_t time_ns);

/* Adds the interned name of each object that objects_find would have given at some time within `times`. */
void history_names(struct history *history, uint32_t space, struct bounds times, uint64_t address,
                   GPtrArray *names);
/* Lists, as uint32_t, every space that can have had an object at the address, and a few that did not. */
void history_spaces(struct history *history, uint64_t address, GArray *spaces);

#endif

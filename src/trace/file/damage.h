/* damage.h: what is wrong with a trace, with at most one line for each place. Any thread may use a list. */
#ifndef FURROW_TRACE_FILE_DAMAGE_H
#define FURROW_TRACE_FILE_DAMAGE_H

#include <glib.h>
#include <stdint.h>

struct damage_list;

struct damage_list *damage_list_new(void);
void damage_list_free(struct damage_list *list);

/* Notes "`what` at byte `offset`: ...". Returns the place's line, which lives as long as the list. */
G_GNUC_PRINTF(4, 5)
const char *damage_add(struct damage_list *list, const char *what, uint64_t offset, const char *format, ...);

size_t damage_count(struct damage_list *list);
const char *damage_line(struct damage_list *list, size_t index);    /* In the order met. */
void damage_copy_lines(struct damage_list *list, GPtrArray *lines); /* In the order of the file. */

#endif

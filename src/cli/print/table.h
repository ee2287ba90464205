/* table.h: aligned columns for a terminal. Cells go through text_safe. Use a table from one thread at a time.
 */
#ifndef FURROW_CLI_PRINT_TABLE_H
#define FURROW_CLI_PRINT_TABLE_H

#include <stdint.h>

#include "cli/print/output.h"

enum { TABLE_MAX_COLUMNS = 64 };

struct table;

/* `titles` ends with NULL. A title that starts with '>' is of a column that is aligned to the right. */
struct table *table_new(const char *const *titles);
/* Cells fill the rows in turn. */
void table_cell(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
void table_count(struct table *table, uint64_t count);                /* "1,234,567" */
void table_share(struct table *table, uint64_t part, uint64_t whole); /* "12.34%", or "-" of nothing. */
/* Frees the table. */
void table_print(struct table *table, struct output *output);

#endif

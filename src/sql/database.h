/* database.h: a selection of a trace file as SQLite tables; docs/reference/sql.md lists them. Use a database
 * from one thread at a time. The selection must outlive it. */
#ifndef FURROW_SQL_DATABASE_H
#define FURROW_SQL_DATABASE_H

#include "select/selection.h"

#include <sqlite3.h>

#define SQL_ADDRESS_TYPE "INTEGER ADDRESS" /* How a column of addresses is declared. */

/* Close it with sqlite3_close. */
sqlite3 *database_open(struct selection *selection);
/* Adds the table `losses`. Reading finds damage, so call this after the other tables have been read. */
void database_add_losses(sqlite3 *connection, const struct trace *trace);

#endif

/* message.h: lines for the user, on standard error. Any thread may call these.
 *
 * Each call writes one whole line, and adds the newline. The formatted text goes through text_safe, so names
 * from a traced program can be passed as they are. */
#ifndef FURROW_CLI_PRINT_MESSAGE_H
#define FURROW_CLI_PRINT_MESSAGE_H

#include <glib.h>
#include <stdbool.h>

/* -q: only errors are printed. options_parse sets this. */
void message_set_quiet(bool quiet);
bool message_is_quiet(void);

bool message_has_errors(void); /* Whether one has been printed. */

void message_error(const char *format, ...) G_GNUC_PRINTF(1, 2);   /* "furrow: error: ..." */
void message_warning(const char *format, ...) G_GNUC_PRINTF(1, 2); /* "furrow: warning: ..." */
void message_note(const char *format, ...) G_GNUC_PRINTF(1, 2);    /* "furrow: ..." */

/* Prints the error and returns false, for `return step(&error) || message_fail(error)`. */
bool message_fail(const GError *error);

#endif

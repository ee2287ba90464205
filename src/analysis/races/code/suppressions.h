/* suppressions.h: the user's lists of races that are not to be reported. A line of such a file is `KEY:NAME`,
 * and `#` starts a comment. Thread safe once read. */
#ifndef FURROW_ANALYSIS_RACES_CODE_SUPPRESSIONS_H
#define FURROW_ANALYSIS_RACES_CODE_SUPPRESSIONS_H

#include <glib.h>

#include "symbols/sources.h"

enum suppression_key { SUPPRESS_FUNCTION, SUPPRESS_FILE, SUPPRESS_MODULE, SUPPRESS_OBJECT, SUPPRESS_ANY };

struct suppressions;

struct suppressions *suppressions_new(void);
void suppressions_free(struct suppressions *suppressions); /* Accepts NULL. */

/* Adds a file's lines. An error names the file, the line and the cause. */
bool suppressions_read(struct suppressions *suppressions, const char *path, GError **error);

/* A line that matches the name, and the line of a file unless that is 0. Free it with g_free. */
char *suppressions_rule(enum suppression_key key, const char *name, uint32_t line);

/* What the lines name that may be functions. It ends with NULL. */
char **suppressions_functions(const struct suppressions *suppressions);
/* Whether a line names this module, object or file. Only a file has a `line`. */
bool suppressions_match(const struct suppressions *suppressions, enum suppression_key key, const char *name,
                        uint32_t line);

#endif

/* results.h: the one way in which a verb writes a file. These functions print their own errors.
 *
 * A name is checked before any work is done, and again when it is taken. What is written stays a draft until
 * the verb has ended without an error. NULL and "-" mean standard output. */
#ifndef FURROW_CLI_PRINT_RESULTS_H
#define FURROW_CLI_PRINT_RESULTS_H

#include <stdbool.h>

#include "output/kind.h"

/* Notes what the verb reads, which its results must neither overwrite nor make readable by more users.
 * `command` is empty if there is none. options_parse calls it. */
void results_set_inputs(char **operands, char **command, bool records);

/* The file of the program that the command runs; NULL if there is none. The caller frees it. */
char *results_program(void);

/* False if `name` cannot or may not be written. It creates nothing. options_parse does this for -o. */
bool results_declare(const char *name, enum file_kind kind);

/* Returns a descriptor that the caller closes, or -1. `name` must have been declared. */
int results_open(const char *name);
/* For a name that may not have been. */
int results_open_as(const char *name, enum file_kind kind);

/* The command was interrupted, so its result must not take the place of an earlier one. */
void results_keep_earlier(void);

/* Gives the closed files their names now. main does so after the verb, unless that has printed an error. */
bool results_commit(void);
void results_discard(void);

#endif

/* record_when.h: the options that say when to record, and which values to capture. */
#ifndef FURROW_CLI_INPUT_RECORD_WHEN_H
#define FURROW_CLI_INPUT_RECORD_WHEN_H

#include "record/launch/record.h"

extern const GOptionEntry record_when_options[];

/* Fills in the triggers and `keep_last_bytes`; the rest of `options` must have been read. The triggers' lists
 * last as long as the process. Prints an error and returns false on a bad value. */
bool record_when_read(struct record_options *options);

#endif

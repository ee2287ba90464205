/* record_report.h: what the user sees of a recording: a live line on a terminal, and the closing summary. */
#ifndef FURROW_CLI_INPUT_RECORD_REPORT_H
#define FURROW_CLI_INPUT_RECORD_REPORT_H

#include "record/launch/record.h"

struct record_listener record_report_listener(void);
/* For a recording that keeps no trace, and so has no summary. */
struct record_listener record_report_brief_listener(bool with_progress);

#endif

/* export_names.h: checks the names of an export's files before it starts, as far as they are known then. */
#ifndef FURROW_CLI_VERBS_EXPORT_EXPORT_NAMES_H
#define FURROW_CLI_VERBS_EXPORT_EXPORT_NAMES_H

#include "export/formats.h"

/* Prints an error and returns false if one of them cannot or may not be written. */
bool export_declare_names(const struct export_job *job, const struct export_format *format);

#endif

/* formats.h: the table of export formats. A format is one file, here or in simulators/, and one row. */
#ifndef FURROW_EXPORT_FORMATS_H
#define FURROW_EXPORT_FORMATS_H

#include "export/job/job.h"

extern const struct export_format export_formats[]; /* Ends with a NULL name. */

bool export_bolt(const struct export_job *job, GError **error);
bool export_llvm_profgen(const struct export_job *job, GError **error);
bool export_simpoint(const struct export_job *job, GError **error);
bool export_sqlite(const struct export_job *job, GError **error);

#endif

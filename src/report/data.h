/* data.h: all that the page shows, as JSON. A section that has a verb holds the answer of its analysis, as
 * under --json. A section that has no answer holds only "absent", with the reason. */
#ifndef FURROW_REPORT_DATA_H
#define FURROW_REPORT_DATA_H

#include "report/study.h"
#include "json/document.h"

/* The caller owns the result. */
json_object *report_data(const struct study *study, const struct json_provenance *provenance);

#endif

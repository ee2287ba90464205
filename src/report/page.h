/* page.h: makes the HTML page of a report. */
#ifndef FURROW_REPORT_PAGE_H
#define FURROW_REPORT_PAGE_H

#include <glib.h>

#include "json/json_values.h"

/* The whole page, of under 5 MB. It frees `data`, which data.h made; the caller frees the result. */
GString *report_page(json_object *data);

#endif

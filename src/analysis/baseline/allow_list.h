/* allow_list.h: a baseline as address ranges, functions and source lines. Addresses are those of the ELF
 * files, and ends are exclusive. */
#ifndef FURROW_ANALYSIS_BASELINE_ALLOW_LIST_H
#define FURROW_ANALYSIS_BASELINE_ALLOW_LIST_H

#include "analysis/baseline/baseline.h"
#include "json/document.h"

struct allowed_range {
    uint64_t start, end;
};

struct allowed_function {
    const struct symbol *symbol;
    uint64_t known_bytes;
};

/* One module's part of the list. */
struct allowed_module {
    const struct known_module *module;
    bool trusted;
    uint64_t known_bytes;
    GArray *ranges, *functions;
    GArray *lines; /* Of struct map64_entry. */
};

/* Of struct allowed_module. The baseline must outlive it, and the caller frees it. */
GArray *allow_list_new(const struct baseline *baseline);
struct json_document allow_list_json(const struct baseline *baseline, const GArray *all);
bool baseline_allows_generated(const struct baseline *baseline);

#endif

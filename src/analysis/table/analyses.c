#include "analysis/table/analyses.h"

#define DECLARE(name) extern const struct analysis name##_analysis;
FOR_EACH_ANALYSIS(DECLARE)

#define ADDRESS(name) &name##_analysis,
const struct analysis *const analyses[] = {FOR_EACH_ANALYSIS(ADDRESS) NULL};

const struct analysis *analysis_named(const char *name)
{
    const struct analysis *const *row = analyses;
    while (*row && !g_str_equal((*row)->name, name))
        row++;
    return *row;
}

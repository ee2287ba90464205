#include "analysis/interface/analysis.h"

#include "text/units.h"

bool analysis_has_accesses(uint64_t accesses, uint64_t instructions, uint64_t warmup_instructions,
                           const char *condition, GError **error)
{
    if (accesses)
        return true;
    if (instructions)
        return error_set(error, ERROR_NO_MATCH, "nothing to count: no access that the selection keeps %s",
                         condition);
    if (warmup_instructions)
        return error_set(error, ERROR_NO_MATCH, "nothing to count: all %s selected instructions are warm-up",
                         units_exact(warmup_instructions).text);
    return error_set(error, ERROR_NO_MATCH,
                     "nothing to count: the selected part of the trace has no instructions");
}

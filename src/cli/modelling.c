#include "cli/modelling.h"

#include "cli/message.h"
#include "cli/units.h"

bool modelling_has_counts(uint64_t accesses, uint64_t instructions, uint64_t warmup_instructions,
                          const char *condition)
{
    if (accesses)
        return true;
    if (instructions)
        message_error("nothing to count: no access that the selection keeps %s", condition);
    else if (warmup_instructions)
        message_error("nothing to count: all %s selected instructions are warm-up",
                      units_exact(warmup_instructions).text);
    else
        message_error("nothing to count: the selected part of the trace has no instructions");
    return false;
}

void modelling_print_length(struct output *output, uint64_t instructions, uint64_t warmup_instructions)
{
    output_printf(output, "%s instruction%s", units_exact(instructions).text, units_plural(instructions));
    if (warmup_instructions)
        output_printf(output, ", after %s of warm-up", units_exact(warmup_instructions).text);
}

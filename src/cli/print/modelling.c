#include "cli/print/modelling.h"

#include "cli/print/message.h"
#include "text/units.h"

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

void modelling_print_forks(struct output *output, const struct selection *selection)
{
    const struct trace_info *info = trace_info(selection_trace(selection));
    size_t count = 0;
    const uint32_t *threads = selection_threads(selection, &count);
    bool has_forks = false, has_others = false;
    for (size_t i = 0; i < count; i++) {
        const struct image *image = &info->images[info->threads[threads[i]].start.image];
        has_forks |= image->start.origin == ORIGIN_FORK && image->end.ending != ENDING_EXEC;
        has_others |= info->threads[threads[i]].start.image != info->threads[threads[0]].start.image;
    }
    if (has_forks && has_others)
        output_printf(
            output, "Forked processes each count with a copy of their private memory, though they share its "
                    "pages until one writes.\n");
}

void modelling_print_length(struct output *output, uint64_t instructions, uint64_t warmup_instructions)
{
    output_printf(output, "%s instruction%s", units_exact(instructions).text, units_plural(instructions));
    if (warmup_instructions)
        output_printf(output, ", after %s of warm-up", units_exact(warmup_instructions).text);
}

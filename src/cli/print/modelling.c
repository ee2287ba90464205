#include "cli/print/modelling.h"

#include "text/units.h"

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

/* summary_maker.h: makes the summary of a function from its module's file. Use one file from one thread at a
 * time. */
#ifndef FURROW_SYMBOLS_SUMMARY_SUMMARY_MAKER_H
#define FURROW_SYMBOLS_SUMMARY_SUMMARY_MAKER_H

#include "model/summary.h"
#include "symbols/dwarf_units.h"

struct summary_source {
    const struct module_file *file;
    struct dwarf_units *units;
    const struct symbol *symbols;
    size_t symbol_count;
};

/* The code that is summarised together with an address: that of its symbol or, without one, of its function
 * in the DWARF. It is empty if there is neither. */
struct span summary_extent(const struct summary_source *source, uint64_t address);

/* The caller frees the summary. Its strings last as long as the file and the units. */
struct function_summary *summary_make(const struct summary_source *source, struct span extent);

#endif

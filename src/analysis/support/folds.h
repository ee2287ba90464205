/* folds.h: finds code that stands for several functions. A linker folds identical functions with --icf, and
 * gcc and rustc do so when they optimise. If such code ran, nothing says for which function. Use it from one
 * thread at a time. */
#ifndef FURROW_ANALYSIS_SUPPORT_FOLDS_H
#define FURROW_ANALYSIS_SUPPORT_FOLDS_H

#include "symbols/dwarf_units.h"

enum line_claim {
    LINE_SURE,     /* If the code ran, so did the line. */
    LINE_REPEATED, /* Another span says the same of this code. */
    LINE_UNSURE,   /* If the code ran, it may have been for another line. */
};

/* A function that the DWARF gives no code, since it is folded into the one at `address`. */
struct folded_function {
    const struct scope *scope;
    const char *symbol;
    uint64_t address;
};

struct folds;

/* The arguments must outlive the result. `symbols` are in order of address, with every name of each. */
struct folds *folds_find(const struct module_file *file, struct dwarf_units *units,
                         const struct symbol *symbols, size_t count);
void folds_free(struct folds *folds); /* Accepts NULL. */

/* `span` is one of the lines of that unit. */
enum line_claim folds_judge_line(const struct folds *folds, size_t unit, const struct line_span *span);
/* Whether several units may rightly describe the code at this address. */
bool folds_hold(const struct folds *folds, uint64_t address);
/* Whether different functions start there. */
bool folds_share_entry(const struct folds *folds, uint64_t address);
const GArray *folds_functions(const struct folds *folds); /* Of struct folded_function. */

#endif

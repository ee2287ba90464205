/* branch_profile.h: what a processor's branch records would give a compiler, but complete: every taken
 * transfer and every straight run, counted for one ELF file. */
#ifndef FURROW_EXPORT_BRANCH_PROFILE_H
#define FURROW_EXPORT_BRANCH_PROFILE_H

#include "export/job/job.h"

#define OUTSIDE_FILE UINT64_MAX

/* Addresses are those of instructions, as in the ELF file. */
struct address_pair {
    uint64_t from, to;
    bool after_return; /* Only a range can be. */
    uint64_t count;
};

/* Both are of struct address_pair, sorted, and without duplicates. */
struct branch_profile {
    GArray *branches; /* From a transfer to its target. One end may be OUTSIDE_FILE. */
    GArray *ranges;   /* From a target to the next taken transfer, both included. */
};

/* Reads the selection, and saves a file for each program, or for each module that the options name. */
bool branch_profile_export(const struct export_job *job,
                           void (*format)(const struct branch_profile *profile, GString *text),
                           GError **error);

#endif

/* bolt.c: the pre-aggregated profile that `perf2bolt --pa` reads.
 *
 *     B 401132 401110 100 0      a taken branch, its count, and its mispredictions
 *     F 401110 401113 100        a straight run
 *     f 401137 40113f 100        one that starts where a call returns
 *
 * BOLT 19 ignores a build id before an address, so an end in another file is written as X:0. */
#include <inttypes.h>

#include "export/branch_profile.h"
#include "export/formats.h"

static void append_address(GString *text, uint64_t address)
{
    if (address == OUTSIDE_FILE)
        g_string_append(text, " X:0");
    else
        g_string_append_printf(text, " %" PRIx64, address);
}

static void append_line(GString *text, char kind, const struct address_pair *pair, const char *ending)
{
    g_string_append_c(text, kind);
    append_address(text, pair->from);
    append_address(text, pair->to);
    g_string_append_printf(text, " %" PRIu64 "%s\n", pair->count, ending);
}

static void format_bolt(const struct branch_profile *profile, GString *text)
{
    for (guint i = 0; i < profile->branches->len; i++)
        append_line(text, 'B', &g_array_index(profile->branches, struct address_pair, i), " 0");
    for (guint i = 0; i < profile->ranges->len; i++) {
        const struct address_pair *range = &g_array_index(profile->ranges, struct address_pair, i);
        append_line(text, range->after_return ? 'f' : 'F', range, "");
    }
}

bool export_bolt(const struct export_job *job, GError **error)
{
    return branch_profile_export(job, format_bolt, error);
}

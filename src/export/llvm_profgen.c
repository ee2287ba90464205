/* llvm_profgen.c: what `llvm-profgen --unsymbolized-profile --use-offset=0` reads: the number of ranges and a
 * line for each, then the same for branches. A key may be repeated, and its counts add up.
 *
 *     1
 *     401110-401113:100
 *     1
 *     401132->401110:100 */
#include <inttypes.h>

#include "export/branch_profile.h"
#include "export/formats.h"

static void append_table(GString *text, const GArray *pairs, const char *between)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    unsigned count = 0;
    for (guint i = 0; i < pairs->len; i++) {
        const struct address_pair *pair = &g_array_index(pairs, struct address_pair, i);
        if (pair->from == OUTSIDE_FILE || pair->to == OUTSIDE_FILE)
            continue;
        g_string_append_printf(lines, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", pair->from, between, pair->to,
                               pair->count);
        count++;
    }
    g_string_append_printf(text, "%u\n%s", count, lines->str);
}

static void format_llvm_profgen(const struct branch_profile *profile, GString *text)
{
    append_table(text, profile->ranges, "-");
    append_table(text, profile->branches, "->");
}

bool export_llvm_profgen(const struct export_job *job, GError **error)
{
    return branch_profile_export(job, format_llvm_profgen, error);
}

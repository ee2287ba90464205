/* baseline.h: the code, edges and paths of known-good runs. Nothing in it depends on where code was loaded,
 * and it needs no other file to be listed. Use a baseline from one thread at a time; it owns all that it
 * points to.
 */
#ifndef FURROW_ANALYSIS_BASELINE_BASELINE_H
#define FURROW_ANALYSIS_BASELINE_BASELINE_H

#include "analysis/flow/cutter.h"
#include "base/bytes.h"
#include "trace/read/trace.h"

enum { BASELINE_VERSION = 1, BASELINE_MAX_BYTES = 1 << 30 };

/* The levels at which a run can deviate. A check at one level counts those before it too. */
enum novelty { NEW_CODE, NEW_EDGE, NEW_PATH, NOVELTIES };
extern const char *const novelty_names[NOVELTIES + 1]; /* Ends with NULL. */

/* Module 0 stands for all generated code, as one instruction at address 0. */
enum { GENERATED_MODULE };
/* Where an edge comes from, if not from one instruction. */
enum { POINT_TRUSTED, POINT_SIGNAL, FIRST_REAL_POINT };

struct known_module {
    struct module identity;
    uint64_t code_bytes;                      /* In its executable sections; 0 if its file was not at hand. */
    uint64_t function_count;                  /* Known or not. */
    uint64_t line_count;                      /* Source lines with code, known or not; 0 without DWARF. */
    struct map64 instructions;                /* Address to length. */
    struct map64 lines;                       /* A set of file << 32 | line. */
    GArray *functions;                        /* Of struct symbol. */
    struct map64 function_index, point_index; /* By address. */
};

/* What one learned run added. */
struct run_summary {
    const char *name;
    uint64_t instructions;
    uint64_t added[NOVELTIES];       /* Instructions, edges and paths. */
    uint64_t last_new_at[NOVELTIES]; /* How many instructions had been read when the last of them came. */
    bool is_incomplete;              /* Its trace had a loss. */
};

struct baseline {
    GPtrArray *trusted; /* Names of the modules and functions whose inner flow is not compared. */
    /* The first so many are matched against symbols, and the rest as --function would. The two ways trust
     * different code, so a name keeps the one that it was learned with. */
    guint symbol_name_count;
    GHashTable *met_names; /* Those of the rest whose code ran since the baseline was made or loaded. */
    GArray *summaries;
    GPtrArray *modules;
    GPtrArray *files;      /* Of source lines. */
    GArray *points;        /* Of struct code_address, whose module indexes `modules`. */
    struct map64 edges;    /* A set of from << 32 | to, which index `points`. */
    struct path_set paths; /* Of the points where blocks start. */
    uint32_t sorted_paths; /* The first so many are in the order of baseline_compare_paths. */

    GStringChunk *strings;
    GHashTable *file_index;
};

struct baseline *baseline_new(void);
void baseline_free(struct baseline *baseline); /* Accepts NULL. */

/* Trusts the code whose flow depends on addresses: the loader, the C library and the vDSO. */
void baseline_trust_runtime(struct baseline *baseline);
void baseline_trust(struct baseline *baseline, const char *name);
bool baseline_trusts_module(const struct baseline *baseline, const char *path);
bool baseline_counts_lines(const struct baseline *baseline); /* Whether any module has a line count. */
unsigned baseline_count_incomplete(const struct baseline *baseline); /* Of its summaries. */
bool baseline_name_fits_module(const char *name, const char *path);

/* These add what is absent, and return its index. */
uint32_t baseline_module(struct baseline *baseline, const struct module *identity);
uint32_t baseline_point(struct baseline *baseline, struct code_address at);
uint32_t baseline_file(struct baseline *baseline, const char *path);

uint32_t baseline_append_module(struct baseline *baseline, const struct module *identity);
void baseline_add_function(struct baseline *baseline, struct known_module *module, struct symbol symbol);
void baseline_add_summary(struct baseline *baseline, struct run_summary summary);

int baseline_compare_paths(const struct path *path, const uint32_t *items, size_t length);
/* The most items that any of the sorted paths has in common with the start of this one. */
size_t baseline_known_prefix(const struct baseline *baseline, const uint32_t *items, size_t length);

/* The entries of one of its maps, by key. The caller frees the array of struct map64_entry. */
GArray *baseline_sorted(const struct map64 *map);

/* The file's bytes. False if the baseline is over BASELINE_MAX_BYTES. */
bool baseline_encode(const struct baseline *baseline, struct buffer *file);
/* The message names the file and the cause. */
struct baseline *baseline_load(const char *path, GError **error);

#endif

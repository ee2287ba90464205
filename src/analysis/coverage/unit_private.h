/* unit_private.h: what lines.c and functions.c share while they read a binary, one compilation unit at a
 * time. */
#ifndef FURROW_ANALYSIS_COVERAGE_UNIT_PRIVATE_H
#define FURROW_ANALYSIS_COVERAGE_UNIT_PRIVATE_H

#include "analysis/coverage/binary.h"
#include "analysis/coverage/source_files.h"
#include "analysis/support/folds.h"

/* What a scope is to the function of the source that it was made from. */
enum scope_role {
    ROLE_CALL,      /* A copy: entering it is a call of the function. */
    ROLE_PIECE,     /* A part that was split off. */
    ROLE_FORWARDER, /* It passes the call on to a copy, or tears down a coroutine. */
    ROLE_ARTIFICIAL,
};

struct scope_note {
    const struct scope *scope;
    const char *name; /* The best that there is; mangled. NULL if there is none. */
    enum scope_role role;
    GArray *ranges; /* Of struct span. */
    uint64_t peak;  /* The count of its busiest instruction. */
    uint64_t loops_to_entry;
    struct source_line first; /* Of its own code, and not of what is inlined into it. */
    uint32_t last_line;

    /* Where it is listed; `file` is NULL if it is not. */
    struct source_file *file;
    struct covered_function function;

    /* For a real function, once lines.c has walked it. Code before `straight_end` runs on every call. */
    bool is_walked;
    uint64_t straight_end;
    bool has_run_statement; /* For an inlined copy, once lines.c has read the unit's lines. */
};

struct unit_reader {
    const struct binary *binary;
    const struct module_file *file;
    struct dwarf_units *units;
    struct folds *folds;
    GHashTable *files; /* From the DWARF's path to its struct source_file, for those that are chosen. */
    struct map64 counted_entries;
    struct map64 wrapper_counts; /* In Go, by intern_number of a method's name. */

    size_t unit;
    GArray *lines;
    GArray *scopes; /* The DWARF's, and one for each function symbol that has lines and no scope. */
    GPtrArray *notes, *symbol_scopes;
    GHashTable *notes_by_scope;
    struct map64 artificial_entries;
};

/* Whether this unit is the one to report the code at the address. */
bool unit_owns(const struct unit_reader *reader, uint64_t address);
/* Of the innermost scope; NULL if there is none. */
struct scope_note *unit_note_at(const struct unit_reader *reader, uint64_t address);
struct scope_note *unit_note_of(const struct unit_reader *reader,
                                const struct scope *scope); /* Accepts NULL. */

/* The first makes the scopes and notes of `unit`, and the second adds its functions and frees them. */
void functions_begin_unit(struct unit_reader *reader);
void functions_end_unit(struct unit_reader *reader);
/* Fills in `wrapper_counts`. */
void functions_count_wrappers(struct unit_reader *reader);
/* Adds those that the DWARF gives no code, since they are folded into others. */
void functions_add_folded(const struct unit_reader *reader);

#endif

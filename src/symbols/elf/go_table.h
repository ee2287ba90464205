/* go_table.h: the table of functions and lines that Go's runtime needs for its own stack traces (.gopclntab),
 * as Go 1.18 and later write it. Stripping leaves it, and `go test` and `go run` link with nothing else. */
#ifndef FURROW_SYMBOLS_ELF_GO_TABLE_H
#define FURROW_SYMBOLS_ELF_GO_TABLE_H

#include <libelf.h>

#include "base/bytes.h"

/* It points into the Elf. Each part reaches to the end of the section. */
struct go_table {
    uint64_t function_count, text_address;
    struct cursor names, units, files, runs, functions;
    struct cursor function_data; /* Empty if it was not found. */
    bool is_from_1_20;
};

struct go_function {
    const char *name;
    uint64_t start, end;
    uint32_t file_runs, line_runs, unit;
    struct cursor fields;
};

/* Code of one line. */
struct go_line {
    uint64_t start, end;
    const char *file;
    uint32_t line;
};

/* An inlined call. */
struct go_call {
    const char *name;
    uint64_t site;   /* An address that has the line of the call. */
    uint32_t parent; /* These three count from 1, and 0 is none. A parent comes first. */
    uint32_t first_child, next_sibling;
    GArray *ranges; /* Of uint64_t: starts and ends, with the code of its children. NULL if it has no code. */
};

bool go_table_open(Elf *elf, struct go_table *table); /* False if there is none. Accepts NULL. */
/* They are in order of address. False if the entry is damaged. */
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function);
/* Replaces the contents of `lines` with the function's struct go_line, in order. */
void go_table_lines(const struct go_table *table, const struct go_function *function, GArray *lines);
/* Returns the function's struct go_call, and stores the first of those that have no parent. */
GArray *go_table_calls(const struct go_table *table, const struct go_function *function, uint32_t *first);

/* Adds the functions to sorted struct symbols. */
void go_table_add_symbols(Elf *elf, GArray *symbols);

#endif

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
};

struct go_function {
    const char *name;
    uint64_t start, end;
    uint32_t file_runs, line_runs, unit;
};

/* Code of one line. */
struct go_line {
    uint64_t start, end;
    const char *file;
    uint32_t line;
};

bool go_table_open(Elf *elf, struct go_table *table); /* False if there is none. Accepts NULL. */
/* They are in order of address. False if the entry is damaged. */
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function);
/* Replaces the contents of `lines` with the function's struct go_line, in order. */
void go_table_lines(const struct go_table *table, const struct go_function *function, GArray *lines);

/* Adds the functions to sorted struct symbols. */
void go_table_add_symbols(Elf *elf, GArray *symbols);

#endif

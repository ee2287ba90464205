/* go_dwarf.h: restates the table of go_table.h as a debug file, so that a Go program without DWARF is read
 * like any other. It has functions and lines, but no inlined frames. */
#ifndef FURROW_SYMBOLS_ELF_GO_DWARF_H
#define FURROW_SYMBOLS_ELF_GO_DWARF_H

#include <libelf.h>

/* The bytes of an ELF file, to free with g_free; NULL if `elf` is NULL or has no such table. */
char *go_dwarf_make(Elf *elf, size_t *size_bytes);

#endif

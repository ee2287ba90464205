/* elf_symbols.h: merges the symbol tables and PLT entries of an ELF file into one list. Thread safe. */
#ifndef FURROW_SYMBOLS_ELF_ELF_SYMBOLS_H
#define FURROW_SYMBOLS_ELF_ELF_SYMBOLS_H

#include <glib.h>
#include <libelf.h>

#include "model/model.h"

/* Returns `struct symbol`s in the order that elf_file_symbols promises. The caller owns the array. The
 * names lie in `names` and in the string tables of the two files, which must be writable. `debug` is the
 * separate debug file, or NULL. */
GArray *elf_symbols_read(Elf *elf, Elf *debug, GStringChunk *names);

#endif

/* module_symbols.h: a module's symbols, and the body of their frame in the trace. The program waits while
 * they are read, sorted and compressed, so a large table is kept in the cache folder for later recordings. */
#ifndef FURROW_RECORD_CODE_SPACE_MODULE_SYMBOLS_H
#define FURROW_RECORD_CODE_SPACE_MODULE_SYMBOLS_H

#include "record/disk/cache_folder.h"
#include "symbols/elf/elf_file.h"

struct module_symbols {
    const struct symbol *all; /* Sorted by address. */
    size_t count;
    struct buffer body;
    size_t count_in_body;

    char *key; /* If they are still to be stored. */
    struct symbol *decoded;
    struct buffer names;
};

/* Instead of elf_file_symbols. `elf` must outlive them. `folder` may be NULL. */
void module_symbols_read(struct module_symbols *symbols, struct elf_file *elf, struct cache_folder *folder);
void module_symbols_store(struct module_symbols *symbols, struct cache_folder *folder);
void module_symbols_clear(struct module_symbols *symbols);

#endif

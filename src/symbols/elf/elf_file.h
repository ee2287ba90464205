/* elf_file.h: what the recorder needs from an ELF file. Use one file from one thread at a time. */
#ifndef FURROW_SYMBOLS_ELF_ELF_FILE_H
#define FURROW_SYMBOLS_ELF_ELF_FILE_H

#include "model/model.h"

struct elf_file;

struct mapped_page {
    uint64_t address, file_offset;
};

/* These read the headers and the identity, and return NULL for anything but a 64-bit ELF file of a known
 * architecture. The first takes over `fd` in either case; the second copies `bytes`. `path` is only the name
 * that the module goes by. */
struct elf_file *elf_file_open(int fd, const char *path);
struct elf_file *elf_file_open_memory(const void *bytes, size_t size_bytes, const char *path);
void elf_file_close(struct elf_file *file); /* Accepts NULL. */

/* Only before the symbols are read. */
bool elf_file_has_section(const struct elf_file *file, const char *name);
void elf_file_allow_download(struct elf_file *file); /* Likewise. Without it, no server is asked for them. */

/* Valid until the file is closed. These three may be called from any thread, beside any call but close. */
const struct module *elf_file_module(const struct elf_file *file);
/* The load bias of the first of `pages`; the rest say where else the process has mapped the file. False if no
 * loadable segment holds that page. */
bool elf_file_bias(const struct elf_file *file, const struct mapped_page *pages, size_t count,
                   uint64_t *bias);
/* False unless `address`, as in the file, lies in an executable segment. */
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *file_offset);

/* Functions and globals, sorted by address: from the symbol tables of the file and of its separate debug
 * file, and `name@plt` for its PLT entries. Of the names for one address, the one to show comes first:
 * `malloc` before `__libc_malloc`. A symbol with no size in the file reaches to the next one, or to the end
 * of its section. Valid until the file is closed. The first call reads them, sets the module's
 * `is_stripped`, and gives up the descriptor. */
const struct symbol *elf_file_symbols(struct elf_file *file, size_t *count);

/* For a caller that may have the symbols from an earlier time: a text that changes whenever they may, with
 * the status of the file and of its debug file. NULL if one of those has only just changed, or lies in
 * memory. */
char *elf_file_describe_symbols(struct elf_file *file);
void elf_file_skip_symbols(struct elf_file *file); /* Like elf_file_symbols, but it reads none. */

#endif

/* debug_file.h: finds the separate debug file of an ELF file, and matches the two. Thread safe. */
#ifndef FURROW_SYMBOLS_ELF_DEBUG_FILE_H
#define FURROW_SYMBOLS_ELF_DEBUG_FILE_H

#include <libelf.h>

#include "model/model.h"
#include "symbols/elf/debuginfod.h"

/* Fills in the build id of `module` from the notes of `elf`; it is empty if there is none. */
void debug_file_read_build_id(Elf *elf, struct module *module);

/* Looks by build id under /usr/lib/debug, and then by the .gnu_debuglink of `elf`, beside `module->path`.
 * Returns a descriptor that the caller owns, or -1. A file from another build is never returned. */
int debug_file_open(Elf *elf, const struct module *module);
/* The same, but only beside the module and in the folder .debug there. */
int debug_file_open_beside(Elf *elf, const struct module *module);
/* The same from the user's debuginfod servers, if there are any. It may take long. */
int debug_file_download(const struct module *module, enum debuginfod_file kind);
int debug_file_open_downloaded(const struct module *module); /* Only if an earlier download has left it. */
/* The same for the file that a .gnu_debugaltlink names: `wanted` holds that name and its build id. `owner` is
 * the path of the file that has the link, or NULL. */
int debug_file_open_shared(const char *owner, const struct module *wanted);

/* The ELF file of symbols in the section .gnu_debugdata (MiniDebugInfo), or NULL. Free it with g_free. */
char *debug_file_unpack_embedded(Elf *elf, size_t *size_bytes);

/* -1 for a pipe or a device too: names come from traced programs, and must not make us wait. */
int debug_file_open_regular(const char *path);
bool debug_file_has_build_id(int fd, const struct module *module);

/* The name of a section, or "" if it has none. */
const char *elf_section_name(Elf *elf, const Elf64_Shdr *header);
Elf_Scn *elf_find_section(Elf *elf, const char *name); /* Or NULL. Accepts NULL. */

#endif

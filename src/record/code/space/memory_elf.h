/* memory_elf.h: what a process's memory still tells of a library whose file cannot be reached: its segments,
 * its build id and the symbols that it exports. */
#ifndef FURROW_RECORD_CODE_SPACE_MEMORY_ELF_H
#define FURROW_RECORD_CODE_SPACE_MEMORY_ELF_H

#include "symbols/elf/elf_file.h"

/* `address` is that of the ELF header in `memory_fd`, an open /proc/PID/mem. NULL if there is none. */
struct elf_file *memory_elf_open(int memory_fd, uint64_t address, const char *name);

#endif

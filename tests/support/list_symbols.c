/* list_symbols.c: prints what elf_file.h finds in a file: its build id, the bias for a page of it mapped at
 * 0x10000000, and then a line for each symbol. Status 1 means that it is no x86-64 ELF file.
 *
 *     list_symbols FILE OFFSET_OF_PAGE */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "symbols/elf/elf_file.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct elf_file *file = elf_file_open(open(argv[1], O_RDONLY), argv[1]);
    if (!file)
        return 1;
    const struct module *module = elf_file_module(file);
    for (uint32_t i = 0; i < module->build_id_bytes; i++)
        printf("%02x", module->build_id[i]);
    uint64_t bias = 0;
    if (elf_file_bias(file, &(struct mapped_page){0x10000000, strtoull(argv[2], NULL, 0)}, 1, &bias))
        printf("\n%" PRIu64 "\n", bias);
    else
        printf("\nnone\n");

    size_t count = 0;
    const struct symbol *symbols = elf_file_symbols(file, &count);
    for (size_t i = 0; i < count; i++)
        printf("%" PRIu64 " %" PRIu64 " %s %s\n", symbols[i].address, symbols[i].size,
               symbols[i].is_ifunc      ? "ifunc"
               : symbols[i].is_function ? "function"
                                        : "global",
               symbols[i].name);
    elf_file_close(file);
    return 0;
}

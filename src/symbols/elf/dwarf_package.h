/* dwarf_package.h: a .dwp file, into which `dwp` has packed a program's .dwo files. libdw reads those only
 * from version 0.191. Use one from one thread at a time. */
#ifndef FURROW_SYMBOLS_ELF_DWARF_PACKAGE_H
#define FURROW_SYMBOLS_ELF_DWARF_PACKAGE_H

#include <elfutils/libdw.h>
#include <glib.h>
#include <stdbool.h>

struct address_range {
    uint64_t start, end;
};

struct dwarf_package;

/* Takes over `fd`, which may be -1. NULL if it is no package. */
struct dwarf_package *dwarf_package_open(int fd);
void dwarf_package_close(struct dwarf_package *package); /* Accepts NULL. */

/* Finds the split unit of a skeleton unit, by its id. Its entries are valid until the next call, and their
 * strings until the package is closed. Their file numbers are those of the skeleton's line table. */
bool dwarf_package_select(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit);

/* libdw cannot give the addresses of the selected unit's entries; these two do. The first appends
 * `struct address_range`s. */
void dwarf_package_ranges(const struct dwarf_package *package, Dwarf_Die *die, GArray *ranges);
bool dwarf_package_address(const struct dwarf_package *package, Dwarf_Die *die, unsigned attribute_name,
                           uint64_t *address);

#endif

/* identity.h: which build a file is: by its GNU build id, or without one by a digest of its contents. Times
 * play no part. Thread safe. */
#ifndef FURROW_SYMBOLS_ELF_IDENTITY_H
#define FURROW_SYMBOLS_ELF_IDENTITY_H

#include <libelf.h>

#include "model/model.h"

/* Fills in the build id or the digest. `fd` is that of `elf`, or -1 if it lies in memory. */
void identity_read(Elf *elf, int fd, struct module *module);

/* False for generated code, and in traces of version 1 for files without a build id. */
bool identity_is_known(const struct module *module);
/* In hexadecimal; empty if it is not known. A stripped copy has the same build id. Free it with g_free. */
char *identity_text(const struct module *module);

/* Opens the build that ran, at its path or among the held files. The caller owns the descriptor; or -1. */
int identity_open(const struct module *module);

#endif

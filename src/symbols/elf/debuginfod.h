/* debuginfod.h: asks the servers in $DEBUGINFOD_URLS for a file, through elfutils' client and its cache. With
 * that variable unset or empty, nothing is loaded or asked. Thread safe. */
#ifndef FURROW_SYMBOLS_ELF_DEBUGINFOD_H
#define FURROW_SYMBOLS_ELF_DEBUGINFOD_H

#include "model/model.h"

enum debuginfod_file { DEBUGINFOD_DEBUG_FILE, DEBUGINFOD_EXECUTABLE, DEBUGINFOD_FILES };

/* Goes by the module's build id. Returns a descriptor that the caller owns and must check, or -1. */
int debuginfod_fetch(const struct module *module, enum debuginfod_file kind);
/* The same for a debug file that the client's cache holds already. It asks no server. */
int debuginfod_open_cached(const struct module *module);

#endif

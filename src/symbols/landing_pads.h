/* landing_pads.h: where the unwinder enters a module's functions, from its exception tables. */
#ifndef FURROW_SYMBOLS_LANDING_PADS_H
#define FURROW_SYMBOLS_LANDING_PADS_H

#include "base/map64.h"
#include "symbols/module_file.h"

enum { PAD_CLEANS = 1, PAD_CATCHES = 2 };

/* Enters each pad's address with one of those values. A table that cannot be read gives none. */
void landing_pads_read(const struct module_file *file, struct map64 *pads);

#endif

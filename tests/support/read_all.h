/* read_all.h: reads a trace that may hold anything, in every way, and asserts what readers are promised. */
#ifndef FURROW_TESTS_READ_ALL_H
#define FURROW_TESTS_READ_ALL_H

#include <stddef.h>

/* Returns the number of problems that verification finds; 1 if the trace cannot be opened. */
unsigned read_all(const void *bytes, size_t size_bytes);
/* The same, without the problems that contain one of these texts. NULL ends the list. */
unsigned read_all_excusing(const void *bytes, size_t size_bytes, const char *const *excuses);

#endif

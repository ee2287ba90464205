/* intern.h: one copy of each string, kept until the process ends. Any thread may call these.
 * GLib's quarks are no substitute: their memory grows with the square of their count, and a program can have
 * millions of names. */
#ifndef FURROW_BASE_INTERN_H
#define FURROW_BASE_INTERN_H

#include <stdint.h>

const char *intern_string(const char *text); /* Equal strings get the same pointer. NULL gives NULL. */
uint32_t intern_number(const char *text);    /* Counts from 1, in the order of first use. NULL gives 0. */

#endif

/* privacy.h: nobody may read a result who may not read what it was made from, or the file that it replaces.
 * Set the limits before any thread has started. */
#ifndef FURROW_OUTPUT_PRIVACY_H
#define FURROW_OUTPUT_PRIVACY_H

/* Results are made from this file. Does nothing unless it is a regular one. Without any, as when they are
 * made from a running program, results are for their owner alone. */
void privacy_add_source(const char *path);

/* Opens a file of mode 0600 to others, as far as the sources, the umask and the file at `replaced` allow. */
void privacy_apply(int fd, const char *replaced);

#endif

/* huge_pages.h: a huge page costs a tenth as much to allocate, map and free as its small pages do, and those
 * costs are a third of a short recording. Where the kernel refuses, the pages stay small. */
#ifndef FURROW_RECORD_OS_HUGE_PAGES_H
#define FURROW_RECORD_OS_HUGE_PAGES_H

#include <stddef.h>
#include <stdint.h>

/* Puts what malloc hands out from now on in huge pages. Call it before there is a second thread. */
void huge_pages_start_heap(void);
void huge_pages_follow_heap(void); /* Call it now and then, for a heap that has grown. */

/* Allocates the pages of a shared file that cover this range, and keeps their contents. Unless the range is
 * small, it starts at a huge page, both here and in the file. */
void huge_pages_populate(uint8_t *start, size_t size_bytes);

#endif

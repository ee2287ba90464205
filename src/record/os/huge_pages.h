/* huge_pages.h: puts the supervisor's memory in huge pages, where those are cheap; see guest/abi/huge_page.h.
 * Small pages cost a third of a short recording. Thread safe. */
#ifndef FURROW_RECORD_OS_HUGE_PAGES_H
#define FURROW_RECORD_OS_HUGE_PAGES_H

#include <stddef.h>
#include <stdint.h>

void huge_pages_start_heap(void); /* Before there is a second thread. */
/* Gets so much of the heap ready for what malloc hands out next. */
void huge_pages_prepare_heap(size_t size_bytes);

/* Allocates the pages of a shared file that cover this range, and keeps their contents. Unless the range is
 * small, it starts at a huge page, both here and in the file. */
void huge_pages_populate(uint8_t *start, size_t size_bytes);
void huge_pages_take(uint8_t *start); /* Likewise for one huge page, or else not at all. */

uint64_t huge_pages_resume_ticks(void); /* For a program's own attempts. */

#endif

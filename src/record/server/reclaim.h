/* reclaim.h: frees a generation of translated code that the code cache has ended, once nothing can use it.
 *
 * That takes two grace periods. In each, every thread of the family leaves translated code, and then all that
 * it has logged up to there is written. Nobody waits for it: the server looks now and then. */
#ifndef FURROW_RECORD_SERVER_RECLAIM_H
#define FURROW_RECORD_SERVER_RECLAIM_H

#include <stdint.h>

struct family;

/* These start as zeros. */
struct family_reclaim {
    enum { RECLAIM_NONE, RECLAIM_ENDED, RECLAIM_HIDDEN } stage;
    uint64_t next_ns;
};

struct thread_grace {
    enum { GRACE_PASSED, GRACE_IN_CODE, GRACE_IN_LOG } stage;
    uint32_t buffer; /* The last that has to be written. */
};

/* Makes every process forget its generated code. */
void reclaim_start(struct family *family);
void reclaim_advance(struct family *family, uint64_t now_ns);

#endif

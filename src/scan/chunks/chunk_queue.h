/* chunk_queue.h: the chunks that a scan needs, in order of their start, prepared ahead on other cores. Use a
 * feed from one thread at a time. */
#ifndef FURROW_SCAN_CHUNKS_CHUNK_QUEUE_H
#define FURROW_SCAN_CHUNKS_CHUNK_QUEUE_H

#include "scan/chunks/prepared_chunk.h"

struct feed;

/* Both must outlive the feed. */
struct feed *feed_new(struct selection *selection, const struct purpose *purpose);
void feed_free(struct feed *feed); /* Give all loads back first. */

/* The first of the chunks that are known so far, or NULL. */
const struct chunk *feed_peek(const struct feed *feed);
struct load *feed_take(struct feed *feed);
void feed_give_back(struct feed *feed, struct load *load);

/* No chunk that is still unknown starts before this. UINT64_MAX once all are known. */
uint64_t feed_settled_ns(const struct feed *feed);
/* Waits for news of a live trace. */
void feed_wait(struct feed *feed);
/* Takes in a few chunks that have arrived, so that the workers can prepare them. It does not wait. */
void feed_look_ahead(struct feed *feed);

#endif

/* shared_values.h: shared memory through which a recorder passes the values of a large chunk to a live
 * reader. Encoding and decoding them would be a fifth of all the work of the two. Such a chunk has
 * SECTION_SHARED_VALUES in place of its values; no file has that section. While all areas are taken, chunks
 * are encoded as usual. Any thread of either process may call these. */
#ifndef FURROW_TRACE_CODEC_SHARED_VALUES_H
#define FURROW_TRACE_CODEC_SHARED_VALUES_H

#include "base/bytes.h"

struct shared_values;

/* Shared with the processes that are forked afterwards. NULL if there is no memory; the other functions
 * accept that. */
struct shared_values *shared_values_new(void);
void shared_values_free(struct shared_values *shared_values);

/* An area with room for any chunk's values, laid out as in struct records. NULL if all are taken. */
uint64_t *shared_values_take(struct shared_values *shared_values);
void shared_values_release(struct shared_values *shared_values, const uint64_t *values); /* Accepts NULL. */

void shared_values_put_section(const struct shared_values *shared_values, const uint64_t *values,
                               struct buffer *body);
/* The values that a chunk's body refers to, or NULL. */
uint64_t *shared_values_find(struct shared_values *shared_values, struct cursor body);

#endif

/* shared_values.h: memory in which a recorder lends the values of a large chunk to a live reader, instead of
 * coding them: that would be a fifth of all that the two do. Such a chunk has SECTION_SHARED_VALUES for its
 * values, which no file has. When all is lent, chunks are coded as usual. Any thread of either process may
 * call these. */
#ifndef FURROW_TRACE_CODEC_SHARED_VALUES_H
#define FURROW_TRACE_CODEC_SHARED_VALUES_H

#include "base/bytes.h"

struct shared_values;

/* Shared with the processes that are forked afterwards. The rest take NULL for none, which this may return.
 */
struct shared_values *shared_values_new(void);
void shared_values_free(struct shared_values *shared_values);

/* Room for any chunk's values, as struct records has it; or NULL. */
uint64_t *shared_values_take(struct shared_values *shared_values);
void shared_values_release(struct shared_values *shared_values, const uint64_t *values); /* Accepts NULL. */

void shared_values_put_section(const struct shared_values *shared_values, const uint64_t *values,
                               struct buffer *body);
/* The values that a chunk's body refers to, or NULL. */
uint64_t *shared_values_find(struct shared_values *shared_values, struct cursor body);

#endif

/* shared_values.h: memory in which a recorder lends the values of a large chunk to a live reader, instead of
 * coding them: that would be a fifth of all that the two do. Such a chunk has SECTION_LOAN for its values,
 * which no file has. When all is lent, chunks are coded as usual. Any thread of either process may call
 * these. */
#ifndef FURROW_TRACE_CODEC_SHARED_VALUES_H
#define FURROW_TRACE_CODEC_SHARED_VALUES_H

#include "base/bytes.h"

struct loans;

/* Shared with the processes that are forked afterwards. The rest take NULL for none, which this may return.
 */
struct loans *loans_new(void);
void loans_free(struct loans *loans);

/* Room for any chunk's values, as struct records has it; or NULL. */
uint64_t *loans_take(struct loans *loans);
void loans_give_back(struct loans *loans, const uint64_t *values); /* Accepts NULL. */

void loans_put_section(const struct loans *loans, const uint64_t *values, struct buffer *body);
/* The values that a chunk's body refers to, or NULL. */
uint64_t *loans_find(struct loans *loans, struct cursor body);

#endif

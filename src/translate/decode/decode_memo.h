/* decode_memo.h: remembers decoded instructions by their bytes, since most have been seen before and decoding
 * is half of a translation's time. Use a memo from one thread at a time. */
#ifndef FURROW_TRANSLATE_DECODE_DECODE_MEMO_H
#define FURROW_TRANSLATE_DECODE_DECODE_MEMO_H

#include "translate/decode/decode.h"

struct decode_memo;

struct decode_memo *decode_memo_new(void);
void decode_memo_free(struct decode_memo *memo);

/* Gives what decode_instruction gives. */
enum decode_status decode_recalling(struct decode_memo *memo, const uint8_t *bytes, size_t size_bytes,
                                    struct decoded_instruction *out);

#endif

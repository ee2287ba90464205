/* symbol_codec.h: the body of a module's frame of symbols. Any thread may call these. */
#ifndef FURROW_TRACE_CODEC_SYMBOL_CODEC_H
#define FURROW_TRACE_CODEC_SYMBOL_CODEC_H

#include "base/bytes.h"
#include "model/model.h"

/* `symbols` is sorted by address. Returns how many of them fit within the format's limit. */
size_t symbols_encode(const struct symbol *symbols, size_t count, bool is_thorough, struct buffer *body);

/* NULL if the body is malformed. The caller frees the array; its names lie in `names`. */
struct symbol *symbols_decode(struct cursor body, uint64_t count, struct buffer *names);

#endif

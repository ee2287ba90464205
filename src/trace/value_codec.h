/* value_codec.h: stores a chunk's values as columns, one for each site.
 *
 * Within a column, differences repeat whatever path the program takes between them, and many columns are
 * constant and cost next to nothing. */
#ifndef FURROW_TRACE_VALUE_CODEC_H
#define FURROW_TRACE_VALUE_CODEC_H

#include "trace/records.h"

/* Working memory that is kept between chunks. All zeros is ready for use. */
struct value_codec {
    struct buffer columns, positions, forms, first_values, differences;
};

void values_encode(struct value_codec *codec, const struct records *records, enum compression compression,
                   struct buffer *body);

/* Fills in the values of `records`, whose edges and steps are known. False if the body is malformed. */
bool values_decode(struct value_codec *codec, struct cursor body, struct records *records);

void value_codec_free(struct value_codec *codec);

#endif

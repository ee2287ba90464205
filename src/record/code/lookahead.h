/* lookahead.h: translates code before it is asked for. A request costs about as much as a translation, and
 * more when either side has to be woken. */
#ifndef FURROW_RECORD_CODE_LOOKAHEAD_H
#define FURROW_RECORD_CODE_LOOKAHEAD_H

#include "record/code/block_maker.h"

/* Adds blocks for what is likely to follow `newest`, which must be the table's latest block. */
void lookahead_run(struct block_maker *maker, const struct block_table *table,
                   const struct code_source *source, const struct cached_block *newest);

#endif

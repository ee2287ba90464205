/* block_maker.h: the source of a family's blocks. It translates the program's code, or takes a translation
 * that another program has left with the file, and installs the result. It makes no links. */
#ifndef FURROW_RECORD_CODE_BLOCK_MAKER_H
#define FURROW_RECORD_CODE_BLOCK_MAKER_H

#include "record/code/hot_path.h"
#include "record/code/space/space.h"
#include "record/code/store/block_table.h"
#include "translate/translator.h"

struct block_maker;

/* Where code is read from, and for which of the runtime's modes. The region's arena must have room. */
struct code_source {
    struct code_space *space;
    struct region *region;
    unsigned mode;
};

/* A bit for each mode in which a program with this configuration logs nothing. */
unsigned block_maker_silent_modes(const struct runtime_config *config);

/* Only `config` is copied. */
struct block_maker *block_maker_new(struct block_table *table, const struct record_options *options,
                                    struct hooks *hooks, const struct runtime_config *config);
/* A maker for another table, which borrows the model's translator. */
struct block_maker *block_maker_copy(const struct block_maker *model, struct block_table *table);
void block_maker_free(struct block_maker *maker);

/* A text that differs between makers whose translations do, hooks aside. */
char *block_maker_describe(const struct block_maker *maker);

/* Installs a short block from the file's translations. NULL if they have none that fits. */
struct cached_block *block_maker_reuse(struct block_maker *maker, const struct code_source *source,
                                       uint64_t guest_pc, unsigned features);
/* Translates a short block, and adds it to the file's translations. */
enum translate_status block_maker_translate(struct block_maker *maker, const struct code_source *source,
                                            uint64_t guest_pc, unsigned features, struct cached_block **out);
/* Translates a hot block that takes the `assumed` registers as known, and does not install it. NULL if that
 * cannot be done. The translation and its plan last until the maker's next call, and no longer than the path.
 */
const struct translation *block_maker_translate_path(struct block_maker *maker, struct region *region,
                                                     const struct hot_path *path, unsigned features,
                                                     uint16_t assumed, const struct plan **plan);

/* Whether the program has the block's instructions at `guest_pc`. */
bool code_source_holds(const struct code_source *source, const struct block *block, uint64_t guest_pc);

#endif

/* generated_names.h: says which named function each block of one address space's generated code belongs to.
 * Such a function is a module of the trace. Only the thread that serves the space's family uses this.
 *
 * A block gets the name that its address has when it is translated. But a runtime may write a name long after
 * the code has run, so when the space ends every block is looked up again, and the trace is told of changes.
 */
#ifndef FURROW_RECORD_CODE_GENERATED_GENERATED_NAMES_H
#define FURROW_RECORD_CODE_GENERATED_GENERATED_NAMES_H

#include "record/code/generated/name_files.h"
#include "trace/write/writer.h"

struct generated_names;

/* Appends a struct block_renaming for the block, and for those that are named with it. */
typedef void block_renamer(void *context, uint32_t log_id, uint32_t module, GArray *renamings);

/* `parent` is that of the space which this one was forked from, or NULL. */
struct generated_names *generated_names_new(const struct named_process *process,
                                            struct generated_names *parent, struct writer *writer,
                                            struct code_watch *watch);
/* Each of these two accepts NULL. */
struct generated_names *generated_names_share(struct generated_names *names);
void generated_names_release(struct generated_names *names);
/* For the space's end, while its blocks still exist. */
void generated_names_finish(struct generated_names *names);
/* The blocks noted so far are about to be freed. They get the names that are known by now. */
void generated_names_drop_blocks(struct generated_names *names);
bool generated_names_exist(const struct generated_names *names); /* Accepts NULL. */

/* True now and then; generated_names_see_areas should then be called. */
bool generated_names_want_areas(const struct generated_names *names);
void generated_names_see_areas(struct generated_names *names, const struct areas *areas);

/* The module of the function that is at `guest_pc` now, or NO_MODULE. */
uint32_t generated_names_module(struct generated_names *names, uint64_t guest_pc);
/* Notes a block that was made after that call. */
void generated_names_add_block(struct generated_names *names, const struct block *block, uint32_t log_id,
                               block_renamer *renamer, void *context);

/* Blocks of different epochs may turn out to have different names, although their bytes are equal. */
uint64_t generated_names_epoch(const struct generated_names *names);
/* The program has changed the mapping of that code, and may be replacing it. */
void generated_names_note_change(struct generated_names *names, uint64_t start, uint64_t end);

/* If that file holds names, calls `forget` for each range that has a new name since its code was translated.
 */
void generated_names_see_write(struct generated_names *names, uint64_t file_key,
                               void (*forget)(void *context, uint64_t start, uint64_t end), void *context);

#endif

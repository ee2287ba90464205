/* summarizer.h: keeps a summary of each function that runs, so that the trace can do without the file. A
 * thread of its own reads the files, and starts with the first one that needs it. Thread safe. */
#ifndef FURROW_RECORD_SUMMARIES_SUMMARIZER_H
#define FURROW_RECORD_SUMMARIES_SUMMARIZER_H

#include "trace/write/writer.h"

struct summarizer;
struct summarized_file;

struct summarizer *summarizer_new(struct writer *writer);
/* Writes what is left first. No chunk may be added meanwhile. */
void summarizer_free(struct summarizer *summarizer);

/* Whether to summarise a file: all but the system's own, unless those hold DWARF. */
bool summarizer_wants(const char *path, bool has_dwarf);
/* Takes over `fd`. The module and the symbols must outlive the summarizer. */
struct summarized_file *summarizer_add_file(struct summarizer *summarizer, uint32_t id,
                                            const struct module *module, const struct symbol *symbols,
                                            size_t symbol_count, int fd);

/* The block is about to run with its first instruction at `address` of the file. This only queues it. */
void summarizer_note_block(struct summarized_file *file, const struct block *block, uint64_t address);

#endif

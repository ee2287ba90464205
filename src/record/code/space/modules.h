/* modules.h: the ELF files that the recording has met, and translations of their code that later programs can
 * use again. Thread safe. */
#ifndef FURROW_RECORD_CODE_SPACE_MODULES_H
#define FURROW_RECORD_CODE_SPACE_MODULES_H

#include "record/code/space/file_translations.h"
#include "record/code/space/module_symbols.h"
#include "record/hooks/hooks.h"
#include "record/os/procfs.h"
#include "record/summaries/summarizer.h"
#include "symbols/elf/elf_file.h"
#include "trace/write/writer.h"

struct modules;

struct placed_module {
    uint32_t id; /* In the trace. */
    uint64_t bias;
    uint64_t file_key; /* FILE_UNKNOWN for the vDSO; FILE_IRREGULAR if no file can be watched. */
    struct module_hooks *hooks;
    struct summarized_file *summarized; /* Or NULL. */
    /* The same wherever this part of the file is mapped; NULL if its hooks may change. */
    const void *segment;
    /* They last as long as the modules do. NULL the first time that the segment is seen, because most are
     * never seen again. */
    struct file_translations *translations;
};

/* It lasts as long as the modules do. */
struct known_file {
    struct elf_file *elf; /* NULL if it is not one. */
    uint32_t id;
    struct module_hooks *hooks;
    struct summarized_file *summarized; /* Or NULL. */
    struct module_symbols symbols;
};

struct found_file {
    const struct known_file *file; /* NULL if it is out of reach. */
    uint64_t file_key;             /* FILE_IRREGULAR if it was found in memory. */
};

/* A process, as one of its threads sees it. */
struct process_view {
    pid_t tid;
    int memory_fd;
    const struct areas *areas;
};

/* `folder` may be NULL. */
struct modules *modules_new(struct writer *writer, struct hooks *hooks, struct cache_folder *folder);
void modules_store(struct modules *modules); /* Their symbols, once the recording is over. */
/* Writes what is left of the function summaries. Call it after the last block and chunk, before the writer
 * closes. */
void modules_finish(struct modules *modules);
void modules_free(struct modules *modules);

/* These find the file behind an area, and add it to the trace if it is a new ELF file. */
struct found_file modules_find(struct modules *modules, pid_t tid, const struct area *area);
struct found_file modules_find_in_memory(struct modules *modules, const struct process_view *view,
                                         const struct area *area);
/* `area` is the executable one; NULL if the code is only a copy of the file's. */
struct placed_module modules_place(struct modules *modules, const struct found_file *found, uint64_t bias,
                                   const struct area *area);

#endif

/* modules.h: the ELF files that the recording has met, and translations of their code that later programs can
 * use again. Thread safe. */
#ifndef FURROW_RECORD_CODE_SPACE_MODULES_H
#define FURROW_RECORD_CODE_SPACE_MODULES_H

#include "record/hooks/hooks.h"
#include "record/os/procfs.h"
#include "trace/write/writer.h"
#include "translate/emit/translation.h"

struct modules;

/* Translations of one executable segment, wherever it is mapped. They last as long as the modules do. */
struct stock;

struct placed_module {
    uint32_t id; /* In the trace. */
    uint64_t bias;
    uint64_t file_key; /* FILE_UNKNOWN for the vDSO. */
    struct module_hooks *hooks;
    /* The same wherever this part of the file is mapped; NULL if its hooks may change. */
    const void *segment;
    struct stock *stock; /* NULL the first time that the segment is seen: most are never seen again. */
};

struct modules *modules_new(struct writer *writer, struct hooks *hooks);
void modules_free(struct modules *modules);

/* False if the executable area, in the thread's process, is not part of an ELF file. */
bool modules_identify(struct modules *modules, pid_t tid, const struct area *area, struct placed_module *out);

/* `offset` counts from the segment's start. `variant`, below STOCK_VARIANTS, tells the translations of one
 * offset apart. The caller must compare the bytes: a process can change them. */
enum { STOCK_VARIANTS = 32 };
const struct translation *stock_find(struct stock *stock, uint64_t offset, unsigned variant);
/* Keeps a copy and returns it, unless there is one already. */
const struct translation *stock_add(struct stock *stock, uint64_t offset, unsigned variant,
                                    const struct translation *translation);

#endif

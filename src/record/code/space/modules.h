/* modules.h: the ELF files that the recording has met, and translations of their code that later programs can
 * use again. Thread safe. */
#ifndef FURROW_RECORD_CODE_SPACE_MODULES_H
#define FURROW_RECORD_CODE_SPACE_MODULES_H

#include "record/code/space/file_translations.h"
#include "record/hooks/hooks.h"
#include "record/os/procfs.h"
#include "trace/write/writer.h"

struct modules;

struct placed_module {
    uint32_t id; /* In the trace. */
    uint64_t bias;
    uint64_t file_key; /* FILE_UNKNOWN for the vDSO. */
    struct module_hooks *hooks;
    /* The same wherever this part of the file is mapped; NULL if its hooks may change. */
    const void *segment;
    /* They last as long as the modules do. NULL the first time that the segment is seen, because most are
     * never seen again. */
    struct file_translations *translations;
};

struct modules *modules_new(struct writer *writer, struct hooks *hooks);
void modules_free(struct modules *modules);

/* False if the executable area, in the thread's process, is not part of an ELF file. */
bool modules_identify(struct modules *modules, pid_t tid, const struct area *area, struct placed_module *out);

#endif

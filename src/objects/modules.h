/* modules.h: puts the globals of an image's modules into its space, and takes them out again.
 *
 * A trace dates a load by the first instruction that ran in the module, but the loader and other modules
 * touch its globals before that. So a load counts from the moment that the memory is known to be the
 * module's. */
#ifndef FURROW_OBJECTS_MODULES_H
#define FURROW_OBJECTS_MODULES_H

#include "arch/address_space.h"
#include "objects/origins.h"
#include "objects/space.h"

/* One image's mappings that are still to come. */
struct pending_modules {
    struct trace *trace;
    struct origins *origins;
    GQueue pending;   /* Of indexes of trace_info.mappings. */
    uint64_t due_ns;  /* Until then pending_modules_settle has nothing to do. */
    uint32_t program; /* The module, or NO_MODULE until it is known. */
};

void pending_modules_expect(struct pending_modules *modules, size_t mapping);
void pending_modules_settle(struct pending_modules *modules, struct object_space *space, uint64_t now_ns);
/* Takes in a mapping that the instruction at `pc` asked for, if that is the dynamic loader's. */
bool pending_modules_map(struct pending_modules *modules, struct object_space *space, uint64_t pc,
                         struct object mapped);
void pending_modules_unmap(struct pending_modules *modules, struct object_space *space, uint64_t start,
                           uint64_t end);

static inline uint64_t page_end(uint64_t address)
{
    return MAX(address, round_up_to_page(address));
}

#endif

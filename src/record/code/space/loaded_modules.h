/* loaded_modules.h: the modules that one address space has loaded, and which of them an executable area
 * belongs to. Each load and unload is written to the trace, for every image that lives in the space. */
#ifndef FURROW_RECORD_CODE_SPACE_LOADED_MODULES_H
#define FURROW_RECORD_CODE_SPACE_LOADED_MODULES_H

#include "record/code/space/modules.h"

struct loaded_modules;

struct loaded_modules *loaded_modules_new(struct modules *modules, struct writer *writer);
struct loaded_modules *loaded_modules_fork(const struct loaded_modules *parent); /* It has no images yet. */
void loaded_modules_free(struct loaded_modules *loaded);

void loaded_modules_add_image(struct loaded_modules *loaded, uint32_t image);
void loaded_modules_remove_image(struct loaded_modules *loaded, uint32_t image);

/* False if the code at `guest_pc`, in `area`, is neither part of an ELF file nor a copy of that in its place.
 */
bool loaded_modules_identify(struct loaded_modules *loaded, const struct process_view *view,
                             const struct area *area, uint64_t guest_pc, struct placed_module *out);
/* Notes the file of an area whose code has not run yet, and may never. */
void loaded_modules_notice(struct loaded_modules *loaded, const struct process_view *view,
                           const struct area *area);
/* The system's libraries stay where they are, and every program loads some, so they wait until they run. */
bool loaded_modules_can_wait(const char *path);
void loaded_modules_notice_all(struct loaded_modules *loaded,
                               const struct process_view *view); /* But those. */

/* Whether unmapping the range would take only a part of some module. */
bool loaded_modules_are_cut(const struct loaded_modules *loaded, uint64_t start, uint64_t end);
/* The range is being unmapped. A module that is cut stays loaded while `areas` has more of its file. */
void loaded_modules_unmap(struct loaded_modules *loaded, const struct areas *areas, uint64_t start,
                          uint64_t end);

#endif

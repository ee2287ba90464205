/* space.h: one address space: which regions it has, and how its code is read. Only the thread that serves its
 * family uses it.
 *
 * Every region that a reply names is on the runtime's list too, and the runtime reports any change to it. */
#ifndef FURROW_RECORD_CODE_SPACE_SPACE_H
#define FURROW_RECORD_CODE_SPACE_SPACE_H

#include "guest/abi/protocol.h"
#include "record/code/generated/generated_names.h"
#include "record/code/space/region.h"
#include "record/os/procfs.h"

#include "record/watch/code_watch.h"

struct code_space;

/* What the address spaces of a recording share. It must outlive them. */
struct space_services {
    struct writer *writer;
    struct modules *modules;
    struct code_watch *code_watch;
};

/* Each call of the first three needs its own space_release. */
struct code_space *space_new(const struct space_services *services, pid_t tid);
struct code_space *space_fork(const struct code_space *parent);
struct code_space *space_share(struct code_space *space);
void space_release(struct code_space *space);

/* The images that live in the space are told of its modules in the trace. */
void space_add_image(struct code_space *space, const struct named_process *process);
void space_remove_image(struct code_space *space, uint32_t image);

/* Names the thread that is asking, and the sample of code that it sent, if any. The space can be read from
 * then on, or from space_new, until space_end_request. */
void space_set_reader(struct code_space *space, pid_t tid, const uint8_t *sample, size_t sample_bytes);
void space_end_request(struct code_space *space);
/* Code has run while the list of mappings could not be read, so it was taken for generated code. */
bool space_has_unnamed_code(const struct code_space *space);

/* A file has just been mapped there as code. It is noted now, since it may never run, or be deleted first. */
void space_notice_file(struct code_space *space, uint64_t address);
void space_notice_files(struct code_space *space, const struct areas *areas); /* Those from before. */

/* For translating generated code. NULL before the space has an image. */
bool space_has_generated_names(const struct code_space *space); /* The program has announced some. */
struct generated_names *space_generated_names(struct code_space *space);

/* The region that holds `guest_pc`, or NULL with the reply to give in *refusal. */
struct region *space_region(struct code_space *space, uint64_t guest_pc, struct guest_reply *refusal);
struct region *space_known_region(const struct code_space *space, uint64_t guest_pc); /* Or NULL. */
bool space_has_region(const struct code_space *space, const struct region *region); /* Or has forgotten it. */
/* These two need a known region at `guest_pc`. */
void space_replace_region(struct code_space *space, uint64_t guest_pc,
                          struct region *region); /* Shares it. */
/* Stores up to MAX_OFFERS that the runtime has not had yet, and returns how many. */
uint32_t space_take_offers(struct code_space *space, uint64_t guest_pc, unsigned mode, struct offer *offers);
/* The reply for an instruction of the region whose byte at `address` cannot be read. */
struct guest_reply space_explain_unreadable(struct code_space *space, const struct region *region,
                                            uint64_t address);
void space_forget(struct code_space *space, uint64_t start, uint64_t end, bool unmapping);
/* A stale region stays in use until the runtime has forgotten it. space_mark_changed returns whether any is
 * stale. */
bool space_mark_changed(struct code_space *space, const struct code_change *change);
/* Marks all changeable regions, and lets go of all that points to their blocks. */
void space_drop_generated_code(struct code_space *space);
void space_mark_lost_in_fork(struct code_space *space);
const struct region *space_stale_region(const struct code_space *space); /* Or NULL. */
/* Like procfs_read_areas, for the thread that is asking. */
bool space_read_areas(struct code_space *space, struct areas *areas);
bool space_is_free(struct code_space *space, uint64_t start, uint64_t end);

/* These bring a changeable region's copies up to date, and return whether they may have changed. */
bool space_refresh_page(struct code_space *space, struct region *region, uint64_t address);
bool space_refresh_region(struct code_space *space, struct region *region);

/* These return how many bytes they got. */
size_t space_read_code(struct code_space *space, struct region *region, uint64_t address, uint8_t *bytes,
                       size_t size);
size_t space_read_live(struct code_space *space, uint64_t address, uint8_t *bytes, size_t size);

#endif

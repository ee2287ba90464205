/* mapping.h: the calls that change mappings or their limits. They may take away or change code that was
 * translated, or collide with the runtime's own memory. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_MAPPING_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_MAPPING_H

#include "guest/runtime/syscalls/result.h"

struct call_result call_mapping(struct guest_thread *thread);
struct call_result call_process_madvise(struct guest_thread *thread);
struct call_result call_detach_segment(struct guest_thread *thread);
struct call_result call_break(struct guest_thread *thread);
struct call_result call_set_limit(struct guest_thread *thread);
struct call_result call_lock_all(struct guest_thread *thread);

#endif

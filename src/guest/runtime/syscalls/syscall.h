/* syscall.h: every system call of the program. Most go to the kernel untouched. */
#ifndef FURROW_GUEST_RUNTIME_SYSCALLS_SYSCALL_H
#define FURROW_GUEST_RUNTIME_SYSCALLS_SYSCALL_H

#include "guest/runtime/core/thread.h"

/* For a thread that has been restored to the point of a STOP_SYSCALL. Afterwards its registers are those
 * behind the call, or before it if it has to be made again. */
void syscall_run(struct guest_thread *thread, const struct block_map *map, const struct restore_point *point,
                 const struct stop *stop);

#endif

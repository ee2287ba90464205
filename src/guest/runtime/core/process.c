#include "guest/runtime/core/process.h"

enum { PROCESS_BYTES = (sizeof(struct guest_process) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES };

struct runtime_config config;

struct guest_process *process_copy(const struct guest_process *parent)
{
    long memory =
        LINUX(SYS_mmap, NULL, PROCESS_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (linux_failed(memory))
        return NULL;
    struct guest_process *process = (struct guest_process *)memory;
    *process = *parent;
    process->thread_count = 0;
    process->is_referenced = false;
    return process;
}

void process_discard(struct guest_process *process)
{
    if (!process->is_referenced)
        LINUX(SYS_munmap, process, PROCESS_BYTES);
}

/* hidden_writes.c: the program's pointers may be bad, so they are followed with peek_guest. */
#include "guest/runtime/syscalls/hidden_writes.h"

/* Whole aligned words, since the page after the value may be absent. */
static uint64_t read_program(uint64_t address, unsigned size)
{
    uint64_t offset = address % 8, value = peek_guest(address - offset) >> 8 * offset;
    if (offset + size > 8)
        value |= peek_guest(address - offset + 8) << 8 * (8 - offset);
    return value & UINT64_MAX >> 8 * (8 - size);
}

void buffers_before_syscall(struct thread *thread, struct call_buffers *buffers)
{
    buffers->are_logged = thread->logs && config.tracks_memory;
    if (!buffers->are_logged)
        return;
    buffers->call.number = thread->registers.general[REGISTER_RAX];
    for (unsigned i = 0; i < 6; i++)
        buffers->call.arguments[i] = syscall_argument(thread, i);
    if (kernel_writes_need_rooms(&buffers->call))
        kernel_writes_read_rooms(&buffers->call, read_program, &buffers->rooms);
}

static void log_write(void *thread, uint64_t address, uint64_t size)
{
    log_make_room(thread);
    log_undated(thread, EVENT_KERNEL_WRITE, (uint64_t[]){address, size}, 2);
}

void buffers_after_syscall(struct thread *thread, struct call_buffers *buffers, long result)
{
    buffers->call.result = (uint64_t)result;
    if (!buffers->are_logged || !thread->logs || !kernel_writes_hide(&buffers->call))
        return;
    kernel_writes_list_hidden(&buffers->call, read_program, &buffers->rooms,
                              (struct write_listener){log_write, thread});
}

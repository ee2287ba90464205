#include "guest/runtime/syscalls/code_change.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/syscalls/descriptors.h"
#include "guest/runtime/syscalls/sandbox.h"

#include <asm/ioctl.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/ptrace.h>
#include <linux/sched.h>

enum {

    CLONE_RANGE_ARGUMENT_BYTES = 32,
    RANGE_UNSHARE = 2
};

#define IOCTL_CLONE _IOW(0x94, 9, int)
#define IOCTL_CLONE_RANGE _IOC(_IOC_WRITE, 0x94, 13, CLONE_RANGE_ARGUMENT_BYTES)
#define AT_POSITION UINT64_MAX

static bool uses_rings; /* Of io_uring, whose writes cannot be seen. */

static void report(struct guest_thread *thread, enum change_kind kind, uint32_t fd, uint64_t address,
                   uint64_t end)
{
    struct guest_reply reply = channel_ask(
        thread, (struct guest_request){
                    .kind = REQUEST_CHANGE, .flag = kind, .id = (int32_t)fd, .address = address, .end = end});
    while (reply.kind == REPLY_LATER)
        reply = channel_ask(thread,
                            (struct guest_request){.kind = REQUEST_AWAIT_CHANGE, .address = reply.address});
}

static void report_if_code(struct guest_thread *thread, enum change_kind kind, uint32_t fd, uint64_t key)
{
    if (key >= FILE_FIRST_KEY && file_filter_may_hold(&control->code_files, key))
        report(thread, kind, fd, key, 0);
}

static void changed_file(struct guest_thread *thread, uint64_t fd)
{
    report_if_code(thread, CHANGE_FILE, (uint32_t)fd, descriptor_key(thread, (uint32_t)fd));
}

static void wrote(struct guest_thread *thread, uint64_t argument, uint64_t offset, uint64_t size)
{
    uint32_t fd = (uint32_t)argument;
    uint64_t key = descriptor_key(thread, fd);
    if (key != FILE_PROCESS_MEMORY)
        report_if_code(thread, CHANGE_FILE, fd, key);
    else if (offset == AT_POSITION)
        report(thread, CHANGE_MEMORY_AT_POSITION, fd, 0, size);
    else
        report(thread, CHANGE_MEMORY, fd, offset, offset + size);
}

/* The call has moved its offset on, if it has one. */
static void copied(struct guest_thread *thread, uint64_t fd, uint64_t offset_address, uint64_t size)
{
    wrote(thread, fd, offset_address ? guest_peek(thread, offset_address) - size : AT_POSITION, size);
}

static void opened(struct guest_thread *thread, long fd, uint64_t flags)
{
    descriptors_forget((uint32_t)fd, (uint32_t)fd);
    if (flags & O_TRUNC)
        changed_file(thread, (uint64_t)fd);
    if (!uses_rings || (flags & O_ACCMODE) == O_RDONLY)
        return;
    uint64_t key = descriptor_key(thread, (uint32_t)fd);
    if (key == FILE_PROCESS_MEMORY)
        report(thread, CHANGE_MEMORY, 0, 0, UINT64_MAX);
    else
        report_if_code(thread, CHANGE_SHARING, (uint32_t)fd, key);
}

static void used_ring(struct guest_thread *thread)
{
    if (uses_rings)
        return;
    uses_rings = true;
    report(thread, CHANGE_RING, 0, 0, UINT64_MAX);
}

static void truncated(struct guest_thread *thread, uint64_t path)
{
    struct stat status = {0};
    if (sandbox_forbids_injection())
        report(thread, CHANGE_MEMORY, 0, 0, UINT64_MAX);
    else if (LINUX(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0)
        report_if_code(thread, CHANGE_FILE, 0, file_key(&status));
}

/* The mapping can be made writable later. */
static void mapped_shared(struct guest_thread *thread, uint32_t fd)
{
    uint64_t key = descriptor_key(thread, fd);
    file_filter_add(&control->shared_files, key);
    report_if_code(thread, CHANGE_SHARING, fd, key);
}

/* Writes through the page cache are complete when io_submit returns. */
static void submitted(struct guest_thread *thread, uint64_t list, long count)
{
    for (long i = 0; i < count; i++) {
        uint64_t block = guest_peek(thread, list + (uint64_t)i * sizeof block);
        uint64_t word =
            guest_peek(thread, block + offsetof(struct iocb, aio_lio_opcode)); /* Ends with aio_fildes. */
        if ((uint16_t)word == IOCB_CMD_PWRITE || (uint16_t)word == IOCB_CMD_PWRITEV)
            changed_file(thread, word >> 32);
    }
}

static void notice_success(struct guest_thread *thread, uint32_t number, long result)
{
    const uint64_t *general = thread->registers.general;
    uint64_t first = general[REGISTER_RDI], second = general[REGISTER_RSI], third = general[REGISTER_RDX],
             fourth = general[REGISTER_R10], size = (uint64_t)result;
    switch (number) {
    case SYS_write:
    case SYS_writev:
    case SYS_sendfile:
        wrote(thread, first, AT_POSITION, size);
        break;
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_pwritev2:
        wrote(thread, first, fourth, size);
        break;
    case SYS_splice:
    case SYS_copy_file_range:
        copied(thread, third, fourth, size);
        break;
    case SYS_ftruncate:
    case SYS_fallocate:
        changed_file(thread, first);
        break;
    case SYS_ioctl:
        if ((uint32_t)second == IOCTL_CLONE || (uint32_t)second == IOCTL_CLONE_RANGE)
            changed_file(thread, first);
        break;
    case SYS_truncate:
        truncated(thread, first);
        break;
    case SYS_open:
    case SYS_creat:
        opened(thread, result, number == SYS_creat ? O_TRUNC : second);
        break;
    case SYS_openat:
    case SYS_open_by_handle_at:
    case SYS_openat2:
        opened(thread, result, number == SYS_openat2 ? guest_peek(thread, third) : third);
        break;
    case SYS_dup2:
    case SYS_dup3:
        opened(thread, result, 0);
        break;
    case SYS_close_range:
        descriptors_forget((uint32_t)first, (uint32_t)second);
        if (third & RANGE_UNSHARE)
            descriptors_note_unsharing();
        break;
    case SYS_unshare:
        if (first & CLONE_FILES)
            descriptors_note_unsharing();
        break;
    case SYS_mmap:
        if ((fourth & MAP_SHARED) && !(fourth & MAP_ANONYMOUS))
            mapped_shared(thread, (uint32_t)general[REGISTER_R8]);
        else if ((third & PROT_EXEC) && !(fourth & MAP_ANONYMOUS))
            report(thread, CHANGE_LOADED, (uint32_t)general[REGISTER_R8], (uint64_t)result, 0);
        break;
    case SYS_io_submit:
        submitted(thread, third, result);
        break;
    case SYS_io_uring_setup:
    case SYS_io_uring_enter:
        used_ring(thread);
        break;
    case SYS_ptrace:
        if (first == PTRACE_POKETEXT || first == PTRACE_POKEDATA)
            report(thread, CHANGE_MEMORY, 0, third, third + sizeof fourth);
        break;
    default:
        break;
    }
}

void code_change_notice_call(struct guest_thread *thread, uint32_t number, long result)
{
    uint32_t fd = (uint32_t)syscall_argument(thread, 0);
    if (number == SYS_close) /* It frees the descriptor even if it fails. */
        descriptors_forget(fd, fd);
    else if (!linux_failed(result))
        notice_success(thread, number, result);
}

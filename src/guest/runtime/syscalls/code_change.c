/* code_change.c: finds the system calls that write to a file that holds translated code, or into a process's
 * memory whatever its protection, and reports them.
 *
 * The file behind a descriptor is looked up at the first write, and remembered until the descriptor is
 * closed. So it does not matter how the program came by it. */
#include "guest/runtime/syscalls/code_change.h"

#include <asm/ioctl.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/ptrace.h>
#include <linux/sched.h>

enum {
    KNOWN_DESCRIPTORS = 1024,
    TAG_BITS = 64 - FILE_KEY_BITS,
    CLONE_RANGE_ARGUMENT_BYTES = 32,
    RANGE_UNSHARE = 2
};

#define IOCTL_CLONE _IOW(0x94, 9, int)
#define IOCTL_CLONE_RANGE _IOC(_IOC_WRITE, 0x94, 13, CLONE_RANGE_ARGUMENT_BYTES)
#define AT_POSITION UINT64_MAX

/* A file's key, and below it the bits of the descriptor that its place does not give. */
static _Atomic uint64_t known[KNOWN_DESCRIPTORS];

static bool tables_differ; /* A thread has taken a table of descriptors for itself. */
static bool uses_rings;    /* Of io_uring, whose writes cannot be seen. */

static void forget_descriptors(uint32_t first, uint32_t last)
{
    for (uint64_t fd = first; fd <= last && fd - first < KNOWN_DESCRIPTORS; fd++)
        atomic_store_explicit(&known[fd % KNOWN_DESCRIPTORS], FILE_UNKNOWN, memory_order_relaxed);
}

/* A sandbox may forbid looking at files. */
static uint64_t look_up(struct thread *thread, uint32_t fd)
{
    struct stat status = {0};
    if (sandbox_forbids_injection())
        return channel_ask(thread, (struct guest_request){.kind = REQUEST_IDENTIFY, .id = (int32_t)fd})
            .address;
    return LINUX(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 ? file_key(&status) : FILE_UNKNOWN;
}

/* What is remembered belongs to the address space, which need not go with one table of descriptors. */
static uint64_t key_of(struct thread *thread, uint32_t fd)
{
    if (tables_differ || !(thread->clone_flags & CLONE_VM) != !(thread->clone_flags & CLONE_FILES))
        return look_up(thread, fd);
    uint64_t entry = known[fd % KNOWN_DESCRIPTORS], key = entry >> TAG_BITS, tag = fd / KNOWN_DESCRIPTORS;
    if (key != FILE_UNKNOWN && entry - (key << TAG_BITS) == tag)
        return key;
    key = look_up(thread, fd);
    known[fd % KNOWN_DESCRIPTORS] = key << TAG_BITS | tag;
    return key;
}

static void report(struct thread *thread, enum change_kind kind, uint32_t fd, uint64_t address, uint64_t end)
{
    struct guest_reply reply = channel_ask(
        thread, (struct guest_request){
                    .kind = REQUEST_CHANGE, .flag = kind, .id = (int32_t)fd, .address = address, .end = end});
    while (reply.kind == REPLY_LATER)
        reply = channel_ask(thread,
                            (struct guest_request){.kind = REQUEST_AWAIT_CHANGE, .address = reply.address});
}

static void report_if_code(struct thread *thread, enum change_kind kind, uint32_t fd, uint64_t key)
{
    if (key >= FILE_FIRST_KEY && file_filter_may_hold(&control->code_files, key))
        report(thread, kind, fd, key, 0);
}

static void changed_file(struct thread *thread, uint64_t fd)
{
    report_if_code(thread, CHANGE_FILE, (uint32_t)fd, key_of(thread, (uint32_t)fd));
}

static void wrote(struct thread *thread, uint64_t argument, uint64_t offset, uint64_t size)
{
    uint32_t fd = (uint32_t)argument;
    uint64_t key = key_of(thread, fd);
    if (key != FILE_PROCESS_MEMORY)
        report_if_code(thread, CHANGE_FILE, fd, key);
    else if (offset == AT_POSITION)
        report(thread, CHANGE_MEMORY_AT_POSITION, fd, 0, size);
    else
        report(thread, CHANGE_MEMORY, fd, offset, offset + size);
}

/* The call has moved its offset on, if it has one. */
static void copied(struct thread *thread, uint64_t fd, uint64_t offset_address, uint64_t size)
{
    wrote(thread, fd, offset_address ? peek_guest(offset_address) - size : AT_POSITION, size);
}

static void opened(struct thread *thread, long fd, uint64_t flags)
{
    forget_descriptors((uint32_t)fd, (uint32_t)fd);
    if (flags & O_TRUNC)
        changed_file(thread, (uint64_t)fd);
    if (!uses_rings || (flags & O_ACCMODE) == O_RDONLY)
        return;
    uint64_t key = key_of(thread, (uint32_t)fd);
    if (key == FILE_PROCESS_MEMORY)
        report(thread, CHANGE_MEMORY, 0, 0, UINT64_MAX);
    else
        report_if_code(thread, CHANGE_SHARING, (uint32_t)fd, key);
}

static void used_ring(struct thread *thread)
{
    if (uses_rings)
        return;
    uses_rings = true;
    report(thread, CHANGE_RING, 0, 0, UINT64_MAX);
}

static void truncated(struct thread *thread, uint64_t path)
{
    struct stat status = {0};
    if (sandbox_forbids_injection())
        report(thread, CHANGE_MEMORY, 0, 0, UINT64_MAX);
    else if (LINUX(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0)
        report_if_code(thread, CHANGE_FILE, 0, file_key(&status));
}

/* The mapping can be made writable later. */
static void mapped_shared(struct thread *thread, uint32_t fd)
{
    uint64_t key = key_of(thread, fd);
    file_filter_add(&control->shared_files, key);
    report_if_code(thread, CHANGE_SHARING, fd, key);
}

/* Writes through the page cache are complete when io_submit returns. */
static void submitted(struct thread *thread, uint64_t list, long count)
{
    for (long i = 0; i < count; i++) {
        uint64_t block = peek_guest(list + (uint64_t)i * sizeof block);
        uint64_t word = peek_guest(block + offsetof(struct iocb, aio_lio_opcode)); /* Ends with aio_fildes. */
        if ((uint16_t)word == IOCB_CMD_PWRITE || (uint16_t)word == IOCB_CMD_PWRITEV)
            changed_file(thread, word >> 32);
    }
}

static void notice_success(struct thread *thread, uint32_t number, long result)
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
        opened(thread, result, number == SYS_openat2 ? peek_guest(third) : third);
        break;
    case SYS_dup2:
    case SYS_dup3:
        opened(thread, result, 0);
        break;
    case SYS_close_range:
        forget_descriptors((uint32_t)first, (uint32_t)second);
        tables_differ |= third & RANGE_UNSHARE;
        break;
    case SYS_unshare:
        tables_differ |= first & CLONE_FILES;
        break;
    case SYS_mmap:
        if ((fourth & MAP_SHARED) && !(fourth & MAP_ANONYMOUS))
            mapped_shared(thread, (uint32_t)general[REGISTER_R8]);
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

void code_notice_call(struct thread *thread, uint32_t number, long result)
{
    uint32_t fd = (uint32_t)syscall_argument(thread, 0);
    if (number == SYS_close) /* It frees the descriptor even if it fails. */
        forget_descriptors(fd, fd);
    else if (!linux_failed(result))
        notice_success(thread, number, result);
}

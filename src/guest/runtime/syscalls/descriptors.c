#include "guest/runtime/syscalls/descriptors.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/syscalls/sandbox.h"

#include <fcntl.h>
#include <linux/sched.h>

enum { KNOWN_DESCRIPTORS = 1024, TAG_BITS = 64 - FILE_KEY_BITS, KIND_BITS = 8 };

/* A file's key, and below it the bits of the descriptor that its place does not give. */
static _Atomic uint64_t known[KNOWN_DESCRIPTORS];

/* One more than a descriptor, and below it its enum descriptor_kind; or 0. */
static _Atomic uint64_t kinds[KNOWN_DESCRIPTORS];

static bool tables_differ;

void descriptors_note_unsharing(void)
{
    tables_differ = true;
}

void descriptors_forget(uint32_t first, uint32_t last)
{
    for (uint64_t fd = first; fd <= last && fd - first < KNOWN_DESCRIPTORS; fd++) {
        atomic_store_explicit(&known[fd % KNOWN_DESCRIPTORS], FILE_UNKNOWN, memory_order_relaxed);
        atomic_store_explicit(&kinds[fd % KNOWN_DESCRIPTORS], 0, memory_order_relaxed);
    }
}

/* A sandbox may forbid looking at files. */
static uint64_t look_up(struct guest_thread *thread, uint32_t fd)
{
    struct stat status = {0};
    if (sandbox_forbids_injection())
        return channel_ask(thread, (struct guest_request){.kind = REQUEST_IDENTIFY, .id = (int32_t)fd})
            .address;
    return LINUX(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) == 0 ? file_key(&status) : FILE_UNKNOWN;
}

/* What is remembered belongs to the address space, which need not go with one table of descriptors. */
static bool can_remember(const struct guest_thread *thread)
{
    return !tables_differ && !(thread->clone_flags & CLONE_VM) == !(thread->clone_flags & CLONE_FILES);
}

static enum descriptor_kind kind_of(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return file_is_of_procfs(status) ? DESCRIPTOR_OTHER : DESCRIPTOR_FILE;
    if (S_ISFIFO(status->st_mode) || !(status->st_mode & S_IFMT))
        return DESCRIPTOR_PIPE;
    return S_ISCHR(status->st_mode) ? DESCRIPTOR_DEVICE : DESCRIPTOR_OTHER;
}

enum descriptor_kind descriptor_kind(struct guest_thread *thread, uint32_t fd)
{
    if (!can_remember(thread))
        return DESCRIPTOR_OTHER;
    uint64_t entry = kinds[fd % KNOWN_DESCRIPTORS], tag = fd + UINT64_C(1);
    if (entry >> KIND_BITS == tag)
        return (uint8_t)entry;
    struct stat status = {0};
    if (sandbox_forbids_injection() || LINUX(SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH) != 0)
        return DESCRIPTOR_OTHER;
    kinds[fd % KNOWN_DESCRIPTORS] = tag << KIND_BITS | kind_of(&status);
    return kind_of(&status);
}

uint64_t descriptor_key(struct guest_thread *thread, uint32_t fd)
{
    if (!can_remember(thread))
        return look_up(thread, fd);
    uint64_t entry = known[fd % KNOWN_DESCRIPTORS], key = entry >> TAG_BITS, tag = fd / KNOWN_DESCRIPTORS;
    if (key != FILE_UNKNOWN && entry - (key << TAG_BITS) == tag)
        return key;
    key = look_up(thread, fd);
    known[fd % KNOWN_DESCRIPTORS] = key << TAG_BITS | tag;
    return key;
}

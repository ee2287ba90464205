#include "guest/runtime/syscalls/descriptors.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/syscalls/sandbox.h"

#include <fcntl.h>
#include <linux/sched.h>

enum { KNOWN_DESCRIPTORS = 1024, TAG_BITS = 64 - FILE_KEY_BITS };

/* A file's key, and below it the bits of the descriptor that its place does not give. */
static _Atomic uint64_t known[KNOWN_DESCRIPTORS];

static bool tables_differ;

void descriptors_note_unsharing(void)
{
    tables_differ = true;
}

void descriptors_forget(uint32_t first, uint32_t last)
{
    for (uint64_t fd = first; fd <= last && fd - first < KNOWN_DESCRIPTORS; fd++)
        atomic_store_explicit(&known[fd % KNOWN_DESCRIPTORS], FILE_UNKNOWN, memory_order_relaxed);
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
uint64_t descriptor_key(struct guest_thread *thread, uint32_t fd)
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

#include "record/follow/inject.h"

#include "base/resources/descriptors.h"
#include "record/code/code_cache.h"
#include "record/code/retired_caches.h"
#include "record/code/space/space.h"
#include "record/os/huge_pages.h"
#include "record/os/policy.h"
#include "record/os/procfs.h"
#include "record/programs/program_choice.h"
#include "record/server/shared_views.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    CODE_SEGMENT_64 = 0x33,
    BOOT_ROOM_BYTES = 64 << 20,
    THREAD_DATA_BYTES = 2 << 20,
    MAX_STACK_BYTES = 1 << 30
};

/* The kernel hands out addresses downwards from about the vDSO. This is far enough below. */
#define RUNTIME_DISTANCE (UINT64_C(1) << 37)

extern const uint8_t runtime_image[], runtime_image_end[];

static uint64_t limit_bytes(pid_t pid, int resource)
{
    struct rlimit limit;
    return prlimit(pid, resource, NULL, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static bool is_within(pid_t pid, int resource, const char *used_key, uint64_t more_bytes)
{
    uint64_t most_bytes = limit_bytes(pid, resource);
    return most_bytes == RLIM_INFINITY ||
           ((uint64_t)procfs_status_number(pid, used_key) << 10) + more_bytes < most_bytes;
}

/* The runtime cannot back out if it fails to map a thread's first memory. That counts as data until most of
 * it has been replaced by the slot. */
static bool has_room(pid_t pid, unsigned thread_count)
{
    return is_within(pid, RLIMIT_AS, "VmSize", BOOT_ROOM_BYTES + UINT64_C(3) * thread_count * SLOT_BYTES) &&
           is_within(pid, RLIMIT_DATA, "VmData",
                     SLOT_BYTES + (thread_count + UINT64_C(1)) * THREAD_DATA_BYTES);
}

static void unmap_runtime(struct remote *remote, struct family_memory *memory)
{
    struct shared_file *files[] = {&memory->code, &memory->data};
    for (unsigned i = 0; i < G_N_ELEMENTS(files); i++) {
        if (files[i]->guest_fd >= 0)
            REMOTE_CALL(remote, SYS_close, (uint64_t)files[i]->guest_fd);
        shared_file_close(files[i]);
    }
    REMOTE_CALL(remote, SYS_munmap, memory->runtime_address, RUNTIME_BYTES);
}

/* Mapping the file that holds the retired cache saves copying its arenas. */
static bool map_code(struct remote *remote, struct family_memory *memory, GError **error)
{
    if (memory->retired) {
        memory->code = code_cache_take_file(memory->retired);
        if (shared_file_offer(&memory->code, remote, memory->runtime_address))
            return true;
        shared_file_close(&memory->code);
    }
    if (!shared_file_create(&memory->code, remote, arena_file_offset(MAX_ARENAS), RUNTIME_CODE_BYTES,
                            memory->runtime_address, true, error))
        return false;
    memcpy(memory->code.start, runtime_image, (size_t)(runtime_image_end - runtime_image));
    return true;
}

static bool map_runtime(struct remote *remote, struct family_memory *memory, GError **error)
{
    uint64_t hint = (remote->stub_address - RUNTIME_DISTANCE) & -(uint64_t)ARENA_BYTES;
    long address = -1;
    /* An earlier attachment has left its runtime behind. */
    for (unsigned tries = 0; address == -1 && tries < 64; tries++, hint -= RUNTIME_DISTANCE)
        address = REMOTE_CALL(remote, SYS_mmap, hint, RUNTIME_BYTES, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX);
    if (address == -1)
        return policy_explain_failure("mmap", errno, error);
    memory->runtime_address = (uint64_t)address;
    if (map_code(remote, memory, error) &&
        shared_file_create(&memory->data, remote, slot_file_offset(MAX_SLOTS), CONTROL_BYTES,
                           memory->runtime_address + RUNTIME_BYTES - CONTROL_BYTES, false, error))
        return true;
    unmap_runtime(remote, memory);
    return false;
}

/* A process that is stopped stays there when the furrow that was injecting it dies. */
static bool is_in_stub(const struct remote *threads, unsigned count, const struct areas *areas)
{
    uint64_t stub_address = remote_stub_address(areas);
    for (unsigned i = 0; i < count; i++)
        if (threads[i].registers.rip - stub_address < sizeof(struct remote_stub))
            return true;
    return false;
}

static bool prepare(struct remote *threads, unsigned count, const struct areas *areas, GError **error)
{
    if (threads[0].registers.cs != CODE_SEGMENT_64)
        return error_set(error, ERROR_UNSUPPORTED,
                         "it is a 32-bit program, and furrow records only x86-64 programs");
    if (count > MAX_SLOTS)
        return error_set(error, ERROR_UNSUPPORTED, "it has more than %d threads", MAX_SLOTS);
    if (!has_room(threads[0].tid, count))
        return error_set(error, ERROR_SYSTEM,
                         "its limit on memory (ulimit -v or -d) leaves no room for furrow; raise that limit");
    if (is_in_stub(threads, count, areas))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it has not run since another furrow was killed; let it continue first");
    if (areas->list->len == 0 && !policy_is_not_dumpable(threads[0].tid))
        return error_set(error, ERROR_SYSTEM,
                         "its list of mappings in /proc cannot be read; have that allowed");
    if (areas->list->len == 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "its memory cannot be read, since it is not dumpable; let your user read its file");
    if (!remote_stub_address(areas))
        return error_set(error, ERROR_UNSUPPORTED, "it has unmapped its vDSO");
    return remote_start_calls(&threads[0], areas) ||
           policy_explain_failure("writing to its vDSO with ptrace", errno, error);
}

/* The main thread's stack grows down to its limit. */
static void find_stack(const struct remote *remote, const struct areas *areas, struct thread_start *start)
{
    const struct area *area = procfs_find_area(areas, remote->registers.rsp, remote->registers.rsp + 1);
    struct rlimit limit;
    if (!area)
        return;
    start->stack_start = area->start;
    start->stack_end = area->end;
    if (strcmp(area->name, "[stack]") == 0 && prlimit(remote->tid, RLIMIT_STACK, NULL, &limit) == 0)
        start->stack_start = MIN(area->start, area->end - MIN(limit.rlim_cur, MAX_STACK_BYTES));
}

static void aim_thread(struct remote *remote, const struct family_memory *memory,
                       const struct runtime_config *config, struct served_thread *thread, bool attached)
{
    thread->slot->origin = remote_origin(remote);
    thread->slot->origin.space_limit_bytes = limit_bytes(remote->tid, RLIMIT_AS);
    thread->slot->origin.data_limit_bytes = limit_bytes(remote->tid, RLIMIT_DATA);
    thread->slot->origin.config = *config;
    thread->slot->origin.ordered = attached;
    struct user_regs_struct registers = remote->registers;
    registers.rip = memory->runtime_address;
    registers.r12 = thread->slot_index;
    registers.r13 = (uint64_t)memory->data.guest_fd;
    registers.r14 = (uint64_t)memory->code.guest_fd;
    registers.r15 = thread->process->threads.length;
    remote_divert(remote, &registers);
}

/* A thread that has just been created has yet to register, and may be the first to run. */
static void note_rseq(const struct remote *threads, struct served_thread **started, unsigned count)
{
    bool has_rseq = false;
    for (unsigned i = 0; i < count && !has_rseq; i++)
        has_rseq = remote_may_have_rseq(&threads[i]);
    for (unsigned i = 0; i < count; i++)
        started[i]->slot->origin.has_rseq = has_rseq;
}

/* One store decides for all threads. If the supervisor dies before it, those that it has aimed at the runtime
 * turn back there, and leave the signal handlers alone, which the others still use. */
static void start_threads(struct family *family, struct remote *threads, unsigned count)
{
    remote_end_calls(&threads[0]);
    family->control->is_injected = true;
    for (unsigned i = 0; i < count; i++)
        ptrace(PTRACE_DETACH, threads[i].tid, 0, 0);
}

static struct family *start_family(struct recorder *recorder, struct remote *remote,
                                   const struct runtime_config *config, const struct image_start *image,
                                   const struct trace_identity *identity, GError **error)
{
    /* A family can read all that it inherits, and a process that moves is about to change its user. */
    g_autofree char *key = identity ? NULL
                                    : g_strdup_printf("%d %ld %s", config->selected,
                                                      procfs_status_number(image->pid, "Uid"), image->exe);
    struct family_memory memory = {.code = SHARED_FILE_NONE,
                                   .data = SHARED_FILE_NONE,
                                   .retired = key ? retired_caches_take(recorder->retired, key) : NULL};
    if (!map_runtime(remote, &memory, error)) {
        g_clear_pointer(&memory.retired, code_cache_free);
        g_prefix_error(error, "memory cannot be shared with it: ");
        return NULL;
    }
    struct family *family = family_new(recorder, &memory, config, key);
    if (image->origin == ORIGIN_ATTACH) /* Any file may be mapped already. */
        memset(&family->control->shared_files, UINT8_MAX, sizeof family->control->shared_files);
    return family;
}

/* Gives each thread a slot, and aims it at the runtime. */
static void add_threads(struct family *family, struct remote *threads, unsigned count,
                        const struct areas *areas, const struct runtime_config *config,
                        const struct image_start *image, const struct trace_identity *identity)
{
    struct served_process *process = process_start(family, image, identity, threads[0].tid);
    g_autofree struct served_thread **started = g_new0(struct served_thread *, count);
    for (unsigned i = 0; i < count; i++) {
        started[i] = thread_reserve(process);
        if (!started[i])
            g_error("cannot map a thread's buffers: %s", g_strerror(errno));
        find_stack(&threads[i], areas, &started[i]->start);
        if (identity)
            thread_continue(started[i], threads[i].tid, identity->trace_threads[i]);
        else
            thread_begin(started[i], threads[i].tid);
    }
    for (unsigned i = 0; i < count; i++) {
        aim_thread(&threads[i], &family->memory, config, started[i], image->origin == ORIGIN_ATTACH);
        shared_views_cover(areas, &started[i]->slot->origin);
    }
    if (!identity && image->parent == NO_IMAGE && config->logs) /* It will mostly fill its first buffer. */
        huge_pages_take((uint8_t *)started[0]->slot + PAGE_BYTES);
    if (!identity && config->tracks_memory)
        shared_views_list(process, areas);
    if (image->origin == ORIGIN_ATTACH)
        note_rseq(threads, started, count);
}

static struct code_space *first_space(const struct family *family)
{
    return ((const struct served_process *)family->processes.head->data)->space;
}

struct family *inject(struct recorder *recorder, struct remote *threads, unsigned count,
                      const struct image_start *image, const struct trace_identity *identity, GError **error)
{
    g_assert(count > 0);
    descriptors_begin_use();
    struct family *family = NULL;
    struct areas areas;
    procfs_load_areas(threads[0].tid, &areas);
    struct runtime_config config;
    if (prepare(threads, count, &areas, error)) {
        config = program_choice_config(recorder->choice, image);
        family = start_family(recorder, &threads[0], &config, image, identity, error);
    }
    if (family) {
        add_threads(family, threads, count, &areas, &config, image, identity);
        start_threads(family, threads, count);
        if (image->origin == ORIGIN_ATTACH)
            space_notice_files(first_space(family), &areas);
        space_end_request(first_space(family));
    } else {
        threads[0].has_died = !remote_is_alive(&threads[0]);
    }
    procfs_clear_areas(&areas);
    descriptors_end_use();
    return family;
}

void inject_translate_entry(struct family *family, const struct remote *thread)
{
    struct code_space *space = first_space(family);
    if (family->has_windows)
        return;
    space_set_reader(space, thread->tid, NULL, 0);
    code_cache_find(family->cache, space, thread->registers.rip, 0, false);
    space_end_request(space);
}

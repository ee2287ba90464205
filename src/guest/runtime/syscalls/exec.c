#include "guest/runtime/syscalls/exec.h"
#include "guest/runtime/core/channel.h"
#include "guest/runtime/core/entry.h"
#include "guest/runtime/core/memory.h"
#include "guest/runtime/signals/access.h"
#include "guest/runtime/signals/action.h"
#include "guest/runtime/signals/halt.h"
#include "guest/runtime/signals/mask.h"
#include "guest/runtime/syscalls/sandbox.h"

#include <fcntl.h>
#include <linux/prctl.h>

/* Yama lets a process name one tracer. The supervisor needs that only until it has seized the threads. */
static struct guest_reply ask_to_be_seized(struct guest_thread *thread, struct guest_request request)
{
    LINUX(SYS_prctl, PR_SET_PTRACER, control->supervisor_pid);
    struct guest_reply reply = channel_ask(thread, request);
    if (thread->process->ptracer)
        LINUX(SYS_prctl, PR_SET_PTRACER, thread->process->ptracer);
    return reply;
}

static struct guest_reply judge_file(struct guest_thread *thread, long fd)
{
    if (fd < 0 && fd != -EMFILE && fd != -ENFILE) /* The exec will fail in the same way. */
        return (struct guest_reply){.kind = REPLY_DONE};
    return channel_ask(thread,
                       (struct guest_request){.kind = REQUEST_JUDGE_EXEC, .id = fd < 0 ? -1 : (int32_t)fd});
}

static struct guest_reply judge_path(struct guest_thread *thread, uint64_t directory, const void *path)
{
    long fd = LINUX(SYS_openat, directory, path, O_PATH | O_CLOEXEC);
    struct guest_reply reply = judge_file(thread, fd);
    if (fd >= 0)
        LINUX(SYS_close, fd);
    return reply;
}

static void put_path_in_sample(struct guest_thread *thread, const void *path)
{
    signals_hold(thread);
    guest_copy(thread, thread_slot(thread)->sample, path, CODE_SAMPLE_BYTES);
    signals_release(thread);
}

/* The supervisor tells whether the program would lose privileges under ptrace. The names are looked up here,
 * where the root, the working directory and /proc/self are the program's. Leaves the path in the sample. */
static uint32_t judge_exec(struct guest_thread *thread)
{
    bool at = (uint32_t)thread->registers.general[REGISTER_RAX] == SYS_execveat;
    uint64_t directory = at ? syscall_argument(thread, 0) : (uint64_t)AT_FDCWD;
    const void *path = (const void *)syscall_argument(thread, at);
    const uint8_t *name = thread_slot(thread)->sample;
    put_path_in_sample(thread, path);
    struct guest_reply reply =
        at && !name[0] ? judge_file(thread, (int32_t)directory) : judge_path(thread, directory, path);
    unsigned interpreters = 0;
    for (; reply.kind == REPLY_SAMPLE && interpreters < MAX_INTERPRETERS; interpreters++)
        reply = judge_path(thread, (uint64_t)AT_FDCWD, name);
    if (interpreters)
        put_path_in_sample(thread, path);
    return reply.index;
}

struct call_result call_exec(struct guest_thread *thread)
{
    if (sandbox_forbids_injection())
        return syscall_decline(thread, NATIVE_SECCOMP);
    struct guest_reply reply =
        ask_to_be_seized(thread, (struct guest_request){.kind = REQUEST_EXEC, .flag = judge_exec(thread)});
    if (reply.kind == REPLY_LATER)
        return syscall_postpone(thread);
    halt_others(thread);
    actions_prepare_exec(thread->process);
    struct call_result result = call_kernel(&thread->registers);
    actions_after_failed_exec(thread->process);
    halt_call_off(thread);
    if (reply.kind == REPLY_DONE && result.outcome == CALL_NOT_STARTED)
        LINUX(SYS_execve, NULL); /* The supervisor lets go when it has seen an exec fail. */
    channel_ask(thread, (struct guest_request){.kind = REQUEST_EXEC_FAILED});
    return result;
}

/* Whoever maps a part of the family's data file can map all of it, and so steer its other processes. A vfork
 * child has its parent's memory anyway, and a change of only the effective user can be undone. */
struct call_result call_set_user(struct guest_thread *thread)
{
    uint32_t real_user = (uint32_t)syscall_argument(thread, 0);
    if (real_user == 0 || real_user == UINT32_MAX || thread_is_vfork_child(thread))
        return call_kernel(&thread->registers);
    if (sandbox_forbids_injection())
        return syscall_decline(thread, NATIVE_SECCOMP);
    if (LINUX(SYS_geteuid) != 0)
        return call_kernel(&thread->registers);
    struct guest_reply reply = ask_to_be_seized(thread, (struct guest_request){.kind = REQUEST_ISOLATE});
    if (reply.kind == REPLY_LATER)
        return syscall_postpone(thread);
    return reply.kind == REPLY_DONE ? call_kernel(&thread->registers)
                                    : syscall_decline(thread, NATIVE_PRIVILEGES);
}

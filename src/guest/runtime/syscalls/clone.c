/* clone.c: clone, exec, a change of user, and exit. */
#include "guest/runtime/runtime.h"
#include "guest/runtime/syscalls/code_change.h"

#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>

enum { PROCESS_BYTES = (sizeof(struct process) + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES };

/* The parts that matter here, whichever call it is. False if the kernel will fail to read them too. */
static bool read_clone_arguments(const struct thread *thread, struct clone_args *arguments)
{
    *arguments = (struct clone_args){0};
    switch ((uint32_t)thread->registers.general[REGISTER_RAX]) {
    case SYS_clone3:
        return !copy_guest(arguments, (const void *)syscall_argument(thread, 0), CLONE_ARGS_SIZE_VER0);
    case SYS_clone:
        arguments->flags = (uint32_t)syscall_argument(thread, 0);
        arguments->stack_size = syscall_argument(thread, 1); /* Only the stack's end is known. */
        arguments->tls = syscall_argument(thread, 4);
        return true;
    case SYS_vfork:
        arguments->flags = CLONE_VM | CLONE_VFORK;
        return true;
    default:
        return true;
    }
}

void process_discard(struct process *process)
{
    if (!process->is_referenced)
        LINUX(SYS_munmap, process, PROCESS_BYTES);
}

static struct process *process_for_child(const struct thread *parent, uint64_t flags)
{
    parent->process->is_referenced |= (flags & CLONE_SIGHAND) != 0;
    if (flags & CLONE_THREAD)
        return parent->process;
    long memory =
        LINUX(SYS_mmap, NULL, PROCESS_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (linux_failed(memory))
        return NULL;
    struct process *process = (struct process *)memory;
    *process = *parent->process;
    process->thread_count = 0;
    process->halting = false;
    process->is_referenced = false;
    actions_inherit(process, parent->process, flags);
    return process;
}

/* Even a fork child gets its thread before the call, so that nothing can fail once it exists. */
static struct thread *prepare_child(struct thread *parent, const struct clone_args *arguments,
                                    const struct guest_reply *slot)
{
    uint64_t flags = arguments->flags;
    struct process *process = flags & CLONE_VM ? process_for_child(parent, flags) : parent->process;
    struct thread *child = process ? thread_create(slot->index, process) : NULL;
    if (!child)
        return NULL;
    bool concurrent = (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM;
    parent->ordered |= concurrent;
    child->ordered = parent->ordered;
    child->slot_serial = slot->serial;
    child->clone_flags = flags;
    child->is_borrower = (flags & CLONE_VM) && !concurrent;
    child->registers = parent->registers;
    child->registers.general[REGISTER_RAX] = 0;
    child->fs_base = flags & CLONE_SETTLS ? arguments->tls : parent->fs_base;
    child->gs_base = parent->gs_base;
    child->mask = parent->mask;
    if (!concurrent)
        child->signal_stack = parent->signal_stack;
    if (!arguments->stack_size) {
        frames_inherit(child, parent);
        hooks_inherit(child, parent);
    }
    return child;
}

static void report_birth(struct thread *thread, uint32_t slot_index, uint32_t serial, long id)
{
    channel_ask(thread, (struct guest_request){
                            .kind = REQUEST_BORN, .index = slot_index, .serial = serial, .id = (int32_t)id});
}

/* Takes back the parent's copy of a child's thread. While threads leave, signal handlers read the list
 * unlocked, so then it stays there. */
static void discard_child(struct thread *parent, struct thread *child)
{
    if (child->process == parent->process)
        parent->process->thread_count -= !child->closed;
    if (parent->process->leaving) {
        child->closed = true;
        thread_unmap_slot(child);
        return;
    }
    if (child->process != parent->process)
        process_discard(child->process);
    thread_destroy(child);
}

/* With --no-children a child goes on natively at once, unless it would take its parent along. */
static bool goes_unrecorded(uint64_t flags)
{
    return config.schedule.no_children && !(flags & CLONE_SIGHAND);
}

/* A fork happens under the lock, so the child finds the tables whole and as the supervisor copied them. */
static long spawn(struct thread *thread, struct thread *child)
{
    uint64_t flags = child->clone_flags;
    uint32_t slot_index = child->slot_index, serial = child->slot_serial;
    if (flags & CLONE_VM)
        space_unlock();
    bool offers = (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VFORK && space_offer_lock(thread);
    child->offering_tid = offers ? (uint32_t)thread->tid : 0;
    thread->is_spawning = true;
    long result = clone_into(&thread->registers, child);
    thread->is_spawning = false;
    if (offers)
        space_reclaim_lock(thread);
    bool failed = result < 0 || signal_fault_is_pending(thread); /* A seccomp filter may have trapped it. */
    if (failed || !(flags & CLONE_VM) || (flags & CLONE_VFORK)) {
        if (flags & CLONE_VM) {
            space_unlock_for(child);
            space_lock(thread);
        }
        discard_child(thread, child);
        if (flags & CLONE_SIGHAND) /* It may have called exec. */
            actions_after_failed_exec(thread->process);
        space_unlock();
    }
    if (failed || !((flags & CLONE_THREAD) || goes_unrecorded(flags)))
        report_birth(thread, slot_index, serial, failed ? -1 : result);
    return result;
}

void log_spawn(struct thread *thread)
{
    struct clone_args arguments;
    signals_hold(thread);
    read_clone_arguments(thread, &arguments);
    log_event(thread, EVENT_SPAWN, (uint64_t[]){++thread->spawn_count, arguments.flags}, 2);
    heap_keep_logged(thread);
}

struct gate_result call_clone(struct thread *thread)
{
    struct clone_args arguments;
    signals_hold(thread);
    if (!read_clone_arguments(thread, &arguments))
        return gate_call(&thread->registers);
    uint64_t blocked = sandbox_may_trap() ? ~signal_bit(SIGSYS) : UINT64_MAX;
    LINUX(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, SIGNAL_SET_BYTES);

    space_lock(thread);
    struct guest_reply slot =
        channel_ask(thread, (struct guest_request){.kind = REQUEST_RESERVE,
                                                   .serial = thread->spawn_count,
                                                   .address = arguments.stack,
                                                   .end = arguments.stack + arguments.stack_size,
                                                   .clone_flags = arguments.flags});
    struct thread *child = slot.kind == REPLY_DONE ? prepare_child(thread, &arguments, &slot) : NULL;
    if (!child) {
        space_unlock();
        signals_hold(thread);
        if (slot.kind == REPLY_DONE)
            report_birth(thread, slot.index, slot.serial, -ENOMEM);
        return slot.kind == REPLY_LATER ? syscall_postpone(thread)
                                        : syscall_decline(thread, NATIVE_RESOURCES);
    }
    long result = spawn(thread, child);
    signals_hold(thread);
    return syscall_done(result);
}

static void become_only_thread(struct thread *thread)
{
    while (threads != thread)
        thread_destroy(threads);
    while (thread->next)
        thread_destroy(thread->next);
    thread->process->thread_count = 1;
    thread->process->halting = false;
    space_unlock();
}

static void clear_handlers(struct process *process)
{
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        uint64_t handler = process->handlers->actions[number].handler;
        process->handlers->actions[number] =
            (struct kernel_sigaction){.handler = handler == (uint64_t)SIG_IGN};
        action_install(process, number);
    }
}

noreturn void child_begin(struct thread *thread, uint64_t stack_pointer)
{
    thread_install(thread);
    if (thread->offering_tid)
        space_confirm_offer(thread->offering_tid);
    if (!(thread->clone_flags & CLONE_VM))
        become_only_thread(thread);
    if (!(thread->clone_flags & CLONE_SIGHAND))
        actions_set_init(thread->process, thread->tid == 1);
    else if (!(thread->clone_flags & CLONE_THREAD))
        thread->process->is_init = thread->tid == 1;
    if (thread->clone_flags & CLONE_CLEAR_SIGHAND)
        clear_handlers(thread->process);
    if (stack_pointer)
        thread->registers.general[REGISTER_RSP] = stack_pointer;
    bool is_process = !(thread->clone_flags & CLONE_THREAD);
    if (is_process) {
        window_start_child(thread->process);
        thread->process->ptracer = 0;
    }
    if (goes_unrecorded(thread->clone_flags)) /* Unreported, it leaves no mark in the trace. */
        native_request(thread, NATIVE_ASKED);
    else
        report_birth(thread, thread->slot_index, thread->slot_serial, thread->tid);
    if (!(thread->clone_flags & CLONE_VM))
        code_review_after_fork(thread);
    log_open(thread);
    thread_run(thread);
}

/* Yama lets a process name one tracer. The supervisor needs that only until it has seized the threads. */
static struct guest_reply ask_to_be_seized(struct thread *thread, struct guest_request request)
{
    LINUX(SYS_prctl, PR_SET_PTRACER, control->supervisor_pid);
    struct guest_reply reply = channel_ask(thread, request);
    if (thread->process->ptracer)
        LINUX(SYS_prctl, PR_SET_PTRACER, thread->process->ptracer);
    return reply;
}

static struct guest_reply judge_file(struct thread *thread, long fd)
{
    if (fd < 0 && fd != -EMFILE && fd != -ENFILE) /* The exec will fail in the same way. */
        return (struct guest_reply){.kind = REPLY_DONE};
    return channel_ask(thread,
                       (struct guest_request){.kind = REQUEST_JUDGE_EXEC, .id = fd < 0 ? -1 : (int32_t)fd});
}

static struct guest_reply judge_path(struct thread *thread, uint64_t directory, const void *path)
{
    long fd = LINUX(SYS_openat, directory, path, O_PATH | O_CLOEXEC);
    struct guest_reply reply = judge_file(thread, fd);
    if (fd >= 0)
        LINUX(SYS_close, fd);
    return reply;
}

static void put_path_in_sample(struct thread *thread, const void *path)
{
    signals_hold(thread);
    copy_guest(thread_slot(thread)->sample, path, CODE_SAMPLE_BYTES);
    signals_release(thread);
}

/* The supervisor tells whether the program would lose privileges under ptrace. The names are looked up here,
 * where the root, the working directory and /proc/self are the program's. Leaves the path in the sample. */
static uint32_t judge_exec(struct thread *thread)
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

struct gate_result call_exec(struct thread *thread)
{
    if (sandbox_forbids_injection())
        return syscall_decline(thread, NATIVE_SECCOMP);
    struct guest_reply reply =
        ask_to_be_seized(thread, (struct guest_request){.kind = REQUEST_EXEC, .flag = judge_exec(thread)});
    if (reply.kind == REPLY_LATER)
        return syscall_postpone(thread);
    halt_others(thread);
    actions_prepare_exec(thread->process);
    struct gate_result result = gate_call(&thread->registers);
    actions_after_failed_exec(thread->process);
    halt_call_off(thread);
    if (reply.kind == REPLY_DONE && result.outcome == GATE_NOT_STARTED)
        LINUX(SYS_execve, NULL); /* The supervisor lets go when it has seen an exec fail. */
    channel_ask(thread, (struct guest_request){.kind = REQUEST_EXEC_FAILED});
    return result;
}

/* Whoever maps a part of the family's data file can map all of it, and so steer its other processes. A vfork
 * child has its parent's memory anyway, and a change of only the effective user can be undone. */
struct gate_result call_set_user(struct thread *thread)
{
    uint32_t real_user = (uint32_t)syscall_argument(thread, 0);
    if (real_user == 0 || real_user == UINT32_MAX || thread->is_borrower)
        return gate_call(&thread->registers);
    if (sandbox_forbids_injection())
        return syscall_decline(thread, NATIVE_SECCOMP);
    if (LINUX(SYS_geteuid) != 0)
        return gate_call(&thread->registers);
    struct guest_reply reply = ask_to_be_seized(thread, (struct guest_request){.kind = REQUEST_ISOLATE});
    if (reply.kind == REPLY_LATER)
        return syscall_postpone(thread);
    return reply.kind == REPLY_DONE ? gate_call(&thread->registers)
                                    : syscall_decline(thread, NATIVE_PRIVILEGES);
}

struct gate_result call_exit(struct thread *thread)
{
    uint64_t number = thread->registers.general[REGISTER_RAX], status = syscall_argument(thread, 0);
    signals_hold(thread);
    if (thread->pending_count) /* It may be meant for the whole process, and must not be lost. */
        return syscall_postpone(thread);
    bool whole_process = (uint32_t)number == SYS_exit_group;
    if (whole_process)
        halt_others(thread);
    channel_set_exit_reason(thread, whole_process ? EXIT_REASON_EXIT : EXIT_REASON_THREAD_EXIT,
                            (uint8_t)status);
    if (whole_process)
        LINUX(SYS_exit_group, status);
    thread_exit(thread, status);
}

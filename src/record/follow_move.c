/* follow_move.c: a process that gives up root must share no writable memory with those that keep it. So it
 * leaves its family, and is caught again at the very system call before which it left. In the trace it stays
 * the same process and thread. */
#include "record/follow.h"

#include "record/drain.h"
#include "record/inject.h"
#include "record/machine.h"

#include <sys/ptrace.h>

/* Leaves the thread stopped just behind its first native system call, which has been skipped. */
static bool catch_again(struct remote *remote, pid_t tid, uint64_t runtime_address)
{
    struct user_regs_struct registers;
    do {
        if (!remote_run_to_syscall_stop(tid) || ptrace(PTRACE_GETREGS, tid, 0, &registers) != 0)
            return false;
    } while (registers.rip - runtime_address < RUNTIME_CODE_BYTES);
    uint64_t number = registers.orig_rax;
    registers.orig_rax = UINT64_MAX;
    if (ptrace(PTRACE_SETREGS, tid, 0, &registers) != 0 || !remote_run_to_syscall_stop(tid) ||
        !remote_take(remote, tid))
        return false;
    remote->registers.rax = number;
    remote->registers.rip -= SYSCALL_BYTES;
    return true;
}

struct errand {
    struct thread *thread;
    bool seized;
};

static struct family *move(struct recorder *recorder, void *argument, sem_t *answered)
{
    struct errand *errand = argument;
    const struct process *old = errand->thread->process;
    g_autofree char *exe = g_strdup(old->exe), *problem = NULL;
    g_auto(GStrv) argv = g_strdupv(old->argv);
    struct image_start image = {.origin = ORIGIN_ATTACH,
                                .pid = old->pid,
                                .ppid = old->ppid,
                                .exe = exe,
                                .argv = (const char *const *)argv};
    struct sequel sequel = {.image = old->image};
    uint64_t runtime_address = old->family->memory.runtime_address;
    pid_t tid = errand->thread->tid;
    sem_t written;
    sem_init(&written, 0, 0);
    bool seized = errand->seized = remote_stop(tid);
    if (seized)
        sequel.trace_thread = stream_hand_on(errand->thread->stream, &written);
    sem_post(answered);
    if (!seized)
        return NULL;

    struct remote remote;
    bool caught = catch_again(&remote, tid, runtime_address);
    while (sem_wait(&written) != 0)
        continue;
    struct family *family = caught ? inject(recorder, &remote, 1, &image, &sequel, &problem) : NULL;
    if (!family) {
        writer_end_thread(recorder->writer, sequel.trace_thread, machine_ticks());
        writer_end_image(recorder->writer, sequel.image,
                         &(struct image_end){caught ? ENDING_NATIVE : ENDING_UNKNOWN, 0, machine_ticks()});
    }
    if (problem)
        recorder_warn(recorder, sequel.image, "%s (pid %d) goes on natively: %s", exe, image.pid, problem);
    return family;
}

bool follow_move(struct thread *thread)
{
    struct errand errand = {.thread = thread};
    follow_start(thread->process->family->recorder, move, &errand);
    return errand.seized;
}

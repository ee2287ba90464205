/* stepper.c: traces a program by single-stepping it, as the reference that furrow must agree with.
 *
 *     stepper [--from-getpid] ROWS PROGRAM [ARG...]
 *
 * With the option, the program runs freely until it has called getpid.
 * The program must have one thread and take no signal. The exit status is the program's. */
#include "accesses.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execv(command[0], command);
        err(1, "cannot start %s", command[0]);
    }
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid || ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL))
        err(1, "cannot trace %s", command[0]);
    return pid;
}

static struct user_regs_struct read_registers(pid_t pid)
{
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, pid, 0, &registers) != 0)
        err(1, "cannot read the registers");
    return registers;
}

/* A call stops the program twice: at its entry, and at its exit. */
static void run_past_getpid(pid_t pid)
{
    for (int stops = 0; stops < 2; stops += read_registers(pid).orig_rax == SYS_getpid) {
        int status;
        if (ptrace(PTRACE_SYSCALL, pid, 0, 0) != 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
            errx(1, "the program did not call getpid");
    }
}

/* Reads aligned words, and no more than it needs, since the next page may be unmapped. */
static void decode(struct step *step)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    long words[3];
    size_t skipped = step->registers.rip % 8;
    for (size_t i = 0; i < 3; i++) {
        words[i] = ptrace(PTRACE_PEEKTEXT, step->pid, step->registers.rip - skipped + 8 * i, 0);
        if (ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, (char *)words + skipped, 8 * (i + 1) - skipped,
                                                &step->instruction, step->operands)))
            return;
    }
    errx(1, "cannot decode the instruction at %llx", step->registers.rip);
}

/* Returns the program's exit status. */
static int trace(pid_t pid, FILE *out)
{
    struct step step = {.pid = pid, .registers = read_registers(pid)};
    bool resumed = false; /* The processor also stops inside a rep, and may stop inside a gather. */
    for (;;) {
        decode(&step);
        ZydisInstructionCategory category = step.instruction.meta.category;
        if (!resumed)
            print_row(out, &step, "fetch", step.registers.rip, step.instruction.length);
        if (!resumed && category != ZYDIS_CATEGORY_STRINGOP)
            print_accesses(out, &step);

        int status;
        if (ptrace(PTRACE_SINGLESTEP, pid, 0, 0) != 0 || waitpid(pid, &status, 0) != pid)
            err(1, "cannot step");
        if (WIFEXITED(status))
            return WEXITSTATUS(status);
        if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
            errx(1, "wait status %#x at %llx", status, step.registers.rip);

        struct user_regs_struct after = read_registers(pid);
        if (category == ZYDIS_CATEGORY_STRINGOP)
            print_string_elements(out, &step, &after);
        resumed =
            after.rip == step.registers.rip && step.instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE;
        step.registers = after;
    }
}

int main(int argc, char **argv)
{
    bool skips = argc > 1 && strcmp(argv[1], "--from-getpid") == 0;
    argv += skips;
    if (argc - skips < 3)
        errx(1, "usage: stepper [--from-getpid] ROWS PROGRAM [ARG...]");
    FILE *out = fopen(argv[1], "we");
    if (!out)
        err(1, "%s", argv[1]);
    pid_t pid = start(argv + 2);
    if (skips)
        run_past_getpid(pid);
    int status = trace(pid, out);
    if (fclose(out) != 0)
        err(1, "%s", argv[1]);
    return status;
}

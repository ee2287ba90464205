#include "record/launch/command.h"

#include "record/launch/record.h"
#include "record/os/privilege.h"

#include <elf.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static int explain_exec_error(const char *name, int error, char **problem)
{
    const char *remedy = error == EACCES   ? "; it must be a file that you may execute (chmod +x)"
                         : error == ENOENT ? "; the interpreter or loader that it names is missing"
                                           : "";
    *problem = g_strdup_printf("cannot run %s: %s%s", name, g_strerror(error), remedy);
    return error == ENOENT ? RECORD_NOT_FOUND : RECORD_CANNOT_RUN;
}

static int check_machine(const char *path, char **problem)
{
    Elf32_Ehdr header; /* The fields that matter lie at the same place in both classes. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_elf =
        read(fd, &header, sizeof header) == sizeof header && memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    close(fd);
    if (!is_elf || (header.e_machine == EM_X86_64 && header.e_ident[EI_CLASS] == ELFCLASS64))
        return 0;
    bool is_32_bit = header.e_machine == EM_386 || header.e_machine == EM_X86_64;
    *problem = g_strdup_printf(
        "cannot record %s: it is %s, and furrow records only x86-64 programs; use a 64-bit "
        "x86 build of it",
        path, is_32_bit ? "a 32-bit program" : "a program for another processor architecture");
    return RECORD_CANNOT_RUN;
}

int command_find(struct command *command, const char *name, char **problem)
{
    *command = (struct command){.path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name)};
    struct stat status;
    if (!command->path || stat(command->path, &status) != 0) {
        bool missing = !command->path || errno == ENOENT;
        if (!missing)
            return explain_exec_error(name, errno, problem);
        *problem = g_strdup_printf("cannot run %s: command not found; check its name and PATH%s", name,
                                   g_file_test(name, G_FILE_TEST_IS_REGULAR) ? ", or put ./ in front" : "");
        return RECORD_NOT_FOUND;
    }
    if (!S_ISREG(status.st_mode) || access(command->path, X_OK) != 0)
        return explain_exec_error(name, EACCES, problem);
    enum exec_verdict verdict = privilege_judge_command(command->path);
    command->native_reason = verdict == EXEC_HARMLESS ? NULL : exec_verdict_reason(verdict);
    return check_machine(command->path, problem);
}

static bool receive(int fd, int *number)
{
    return recv(fd, number, sizeof *number, 0) == sizeof *number;
}

static void tell(int fd, int number)
{
    send(fd, &number, sizeof number, MSG_NOSIGNAL);
}

bool command_fork(struct command *command, char *const *argv, const sigset_t *signal_mask,
                  bool ignore_children)
{
    int ends[2], number = 0;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    command->pid = fork();
    command->socket_fd = ends[command->pid == 0];
    close(ends[command->pid != 0]);
    if (command->pid != 0)
        return command->pid > 0;

    if (!receive(command->socket_fd, &number))
        _exit(RECORD_FAILED);
    prctl(PR_SET_PTRACER, number);
    tell(command->socket_fd, 0);
    if (!receive(command->socket_fd, &number))
        _exit(RECORD_FAILED);
    if (ignore_children)
        (void)signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    execvp(command->path, argv); /* Like a shell, this runs a script without #! through sh. */
    tell(command->socket_fd, errno);
    _exit(RECORD_FAILED);
}

void command_allow_tracer(struct command *command, pid_t supervisor)
{
    int unused;
    tell(command->socket_fd, supervisor);
    receive(command->socket_fd, &unused);
}

int command_start(struct command *command, char **problem)
{
    int error = 0;
    tell(command->socket_fd, 0);
    return receive(command->socket_fd, &error) ? explain_exec_error(command->path, error, problem) : 0;
}

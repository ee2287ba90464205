/* Code that has run is overwritten, by every system call that can do that. */
#include "fetching.h"

#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

static int file;     /* What is written to... */
static off_t offset; /* ...and where. */

static void patch_twice(const uint8_t *code, void (*patch)(uint8_t result))
{
    run_hot(code, 1);
    for (uint8_t result = 2; result <= 3; result++) {
        patch(result);
        run_hot(code, result);
    }
}

static void by_pwrite(uint8_t result)
{
    CHECK(pwrite(file, &result, 1, offset) == 1);
}

static void by_write(uint8_t result)
{
    CHECK(lseek(file, offset, SEEK_SET) == offset && write(file, &result, 1) == 1);
}

static void by_writev(uint8_t result)
{
    CHECK(lseek(file, offset, SEEK_SET) == offset && writev(file, &(struct iovec){&result, 1}, 1) == 1);
}

static void by_pwritev(uint8_t result)
{
    CHECK(pwritev(file, &(struct iovec){&result, 1}, 1, offset) == 1);
}

static void by_pwritev2(uint8_t result)
{
    CHECK(lseek(file, offset, SEEK_SET) == offset &&
          pwritev2(file, &(struct iovec){&result, 1}, 1, -1, 0) == 1);
}

static void open_memory(const char *owner, const uint8_t *code)
{
    char path[64];
    CHECK(snprintf(path, sizeof path, "/proc/%s/mem", owner) > 0 && (file = open(path, O_RDWR)) >= 0);
    offset = (off_t)code + RESULT_OFFSET;
    require(pwrite(file, code + RESULT_OFFSET, 1, offset) == 1);
}

static void memory_by_every_write(void)
{
    void (*const patches[])(uint8_t) = {by_pwrite, by_write, by_writev, by_pwritev, by_pwritev2};
    for (size_t i = 0; i < COUNT(patches); i++) {
        open_memory(i % 2 ? "self" : "thread-self", patchable);
        by_pwrite(1);
        patch_twice(patchable, patches[i]);
    }
}

static void memory_behind_a_reused_descriptor(void)
{
    open_memory("self", patchable);
    int memory = file;
    file = open("/dev/null", O_WRONLY);
    CHECK(write(file, "", 1) == 1 && dup2(memory, file) == file);
    patch_twice(patchable, by_pwrite);
    by_pwrite(1);
    CHECK(close(file) == 0 && open("/dev/null", O_WRONLY) == file && write(file, "", 1) == 1);
    CHECK(close(file) == 0 && dup(memory) == file);
    patch_twice(patchable, by_pwrite);
}

/* Runs in a new program: arguments 2 to 4 are an inherited descriptor, an offset and a result. */
static void helper_writes(void)
{
    file = (int)strtol(arguments[2], NULL, 10);
    offset = strtol(arguments[3], NULL, 10);
    by_write((uint8_t)strtol(arguments[4], NULL, 10));
    _exit(0);
}

static pid_t start_helper(const char *name, uint8_t result)
{
    char words[3][24];
    const long numbers[] = {file, offset, result};
    for (size_t i = 0; i < COUNT(words); i++)
        CHECK(snprintf(words[i], sizeof words[i], "%ld", numbers[i]) > 0);
    pid_t child = fork();
    if (child == 0)
        CHECK(execl(arguments[0], arguments[0], name, words[0], words[1], words[2], NULL) == 0);
    return child;
}

static void by_another_program(uint8_t result)
{
    expect_exit(start_helper("helper_writes", result), 0);
}

static void memory_from_another_program(void)
{
    open_memory("self", patchable);
    patch_twice(patchable, by_another_program);
}

static void memory_of_a_child_only(void)
{
    pid_t child = fork();
    if (child == 0) {
        open_memory("self", patchable);
        by_pwrite(2);
        _exit(call(patchable));
    }
    expect_exit(child, 2);
    CHECK(call(patchable) == 1);
}

static struct {
    atomic_int promised, rounds;
} * mailbox;

/* Makes no system call. */
static void *follow_promises(void *unused)
{
    for (int promised, rounds = 0; (promised = mailbox->promised) >= 0;) {
        CHECK(((int (*)(void))patchable)() >= promised);
        atomic_store_explicit(&mailbox->rounds, ++rounds, memory_order_relaxed);
    }
    return unused;
}

static void make_promises(void (*patch)(uint8_t result))
{
    for (uint8_t result = 2; result < 12; result++) {
        for (int start = mailbox->rounds; mailbox->rounds - start < HOT_RUNS;)
            usleep(100);
        patch(result);
        mailbox->promised = result;
    }
    mailbox->promised = -1;
}

/* On one processor, the runner is always caught in the middle of its loop. */
static void open_mailbox(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    mailbox = (void *)map_fixed(PAGE, READ_WRITE, MAP_SHARED);
}

static void memory_of_a_running_child(void)
{
    char pid[16];
    open_mailbox();
    pid_t child = fork();
    if (child == 0)
        _exit(follow_promises(NULL) != NULL);
    CHECK(snprintf(pid, sizeof pid, "%d", child) > 0);
    open_memory(pid, patchable);
    make_promises(by_pwrite);
    expect_exit(child, 0);
}

static void by_unprotecting(uint8_t result)
{
    CHECK(mprotect(patchable, PAGE, RUNNABLE | PROT_WRITE) == 0);
    patchable[RESULT_OFFSET] = result;
    CHECK(mprotect(patchable, PAGE, RUNNABLE) == 0);
}

static void unprotected_under_a_running_thread(void)
{
    open_mailbox();
    pthread_t thread = start_thread(follow_promises, NULL);
    make_promises(by_unprotecting);
    join(thread);
}

static void memory_in_a_sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_newfstatat, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) == 0);
    open_memory("self", patchable);
    patch_twice(patchable, by_write);
    _exit(write(STDOUT_FILENO, "ok\n", 3) != 3);
}

static void poked(void)
{
    int ready[2], done[2];
    char byte;
    CHECK(pipe(ready) == 0 && pipe(done) == 0);
    pid_t child = fork();
    if (child == 0) {
        run_hot(patchable, 1);
        CHECK(write(ready[1], "", 1) == 1 && read(done[0], &byte, 1) == 1);
        _exit(call(patchable));
    }
    long word = *(long *)patchable + (1 << 8 * RESULT_OFFSET);
    CHECK(read(ready[0], &byte, 1) == 1 && ptrace(PTRACE_ATTACH, child, 0, 0) == 0 && wait(NULL) == child);
    CHECK(ptrace(PTRACE_POKETEXT, child, patchable, word) == 0 && ptrace(PTRACE_DETACH, child, 0, 0) == 0);
    CHECK(write(done[1], "", 1) == 1);
    expect_exit(child, 2);
}

static void load_copy(bool in_memory)
{
    file =
        copy_own_file(in_memory ? memfd_create("copy", 0) : open("copy", O_RDWR | O_CREAT | O_TRUNC, 0700));
    offset = patchable_offset() + RESULT_OFFSET;
    load(file);
}

static int file_with(uint8_t result)
{
    int source = open("source", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(pwrite(source, &result, 1, 0) == 1);
    return source;
}

static void by_copy_file_range(uint8_t result)
{
    CHECK(copy_file_range(file_with(result), NULL, file, &(off64_t){offset}, 1, 0) == 1);
}

static void by_sendfile(uint8_t result)
{
    CHECK(lseek(file, offset, SEEK_SET) == offset && sendfile(file, file_with(result), NULL, 1) == 1);
}

static void by_splice(uint8_t result)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], &result, 1) == 1);
    CHECK(splice(ends[0], NULL, file, &(off64_t){offset}, 1, 0) == 1);
}

static void by_io_submit(uint8_t result)
{
    aio_context_t context = 0;
    struct iocb request = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                           .aio_fildes = (uint32_t)file,
                           .aio_buf = (uintptr_t)&result,
                           .aio_nbytes = 1,
                           .aio_offset = offset};
    require(syscall(SYS_io_setup, 1, &context) == 0);
    CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&request}) == 1);
    CHECK(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL) == 1);
}

static void file_by_every_write(void)
{
    void (*const patches[])(uint8_t) = {by_pwrite,          by_write,           by_writev,   by_pwritev,
                                        by_pwritev2,        by_copy_file_range, by_sendfile, by_splice,
                                        by_another_program, by_io_submit};
    load_copy(false);
    for (size_t i = 0; i < COUNT(patches); i++) {
        by_pwrite(1);
        patch_twice(FIXED, patches[i]);
    }
}

static struct io_uring_params ring_layout;
static int ring;

static void open_ring(void)
{
    require((ring = (int)syscall(SYS_io_uring_setup, 1, &ring_layout)) >= 0);
}

static void by_ring(uint8_t result)
{
    uint8_t *queue = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    *entry = (struct io_uring_sqe){
        .opcode = IORING_OP_WRITE, .fd = file, .off = (uint64_t)offset, .addr = (uintptr_t)&result, .len = 1};
    ++*(atomic_uint *)(queue + ring_layout.sq_off.tail);
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
    ++*(atomic_uint *)(queue + ring_layout.cq_off.head);
}

static void file_by_a_ring(void)
{
    load_copy(false);
    run_hot(FIXED, 1);
    open_ring();
    patch_twice(FIXED, by_ring);
    by_pwrite(1);
    CHECK(close(file) == 0);
    load(open("copy", O_RDONLY));
    run_hot(FIXED, 1);
    file = open("copy", O_WRONLY);
    patch_twice(FIXED, by_ring);
}

static void memory_by_a_ring(void)
{
    open_ring();
    open_memory("self", patchable);
    patch_twice(patchable, by_ring);
}

static void file_cut_short(void)
{
    for (int way = 0; way < 4; way++) {
        load_copy(false);
        run_hot(FIXED, 1);
        CHECK((way == 0   ? ftruncate(file, patchable_offset())
               : way == 1 ? truncate("copy", 0)
               : way == 2 ? open("copy", O_WRONLY | O_TRUNC)
                          : creat("copy", 0)) >= 0);
        call_faulting(FIXED);
    }
}

static void file_with_a_hole(void)
{
    load_copy(true);
    run_hot(FIXED, 1);
    CHECK(fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, patchable_offset(), PAGE) == 0);
    call_zeroes();
}

static uint8_t *view;

static void map_view(int protection)
{
    CHECK((view = mmap(NULL, PAGE, protection, MAP_SHARED, file, patchable_offset())) != MAP_FAILED);
}

static void by_view(uint8_t result)
{
    CHECK(mprotect(view, PAGE, READ_WRITE) == 0);
    view[RESULT_OFFSET] = result;
}

static void file_shared_before_or_after(void)
{
    for (int way = 0; way < 4; way++) {
        load_copy(way % 2);
        if (way < 2)
            run_hot(FIXED, 1);
        map_view(way % 2 ? READ_WRITE : PROT_READ);
        patch_twice(FIXED, by_view);
        CHECK(munmap(view, PAGE) == 0);
    }
}

/* Runs in a new program, which loads the file that its parent has a view of. */
static void helper_runs(void)
{
    load((int)strtol(arguments[2], NULL, 10));
    run_hot(FIXED, 1);
    CHECK(raise(SIGSTOP) == 0);
    _exit(call(FIXED));
}

static void file_shared_by_another_program(void)
{
    load_copy(true);
    map_view(READ_WRITE);
    pid_t child = start_helper("helper_runs", 0);
    CHECK(waitpid(child, NULL, WUNTRACED) == child);
    by_view(2);
    CHECK(kill(child, SIGCONT) == 0);
    expect_exit(child, 2);
}

static void second_view_of_execute_only_memory(void)
{
    for (int sharing = MAP_SHARED; sharing <= MAP_PRIVATE; sharing++) {
        load_copy(true);
        map_view(READ_WRITE);
        CHECK(mmap(FIXED, PAGE, PROT_EXEC, sharing | MAP_FIXED, file, patchable_offset()) == FIXED);
        patch_twice(FIXED, by_view);
    }
}

static void hole_through_a_view(void)
{
    load_copy(true);
    run_hot(FIXED, 1);
    map_view(READ_WRITE);
    CHECK(madvise(view, PAGE, MADV_REMOVE) == 0);
    call_zeroes();
}

static void by_process_vm_writev(uint8_t result)
{
    CHECK(process_vm_writev(getpid(), &(struct iovec){&result, 1}, 1,
                            &(struct iovec){FIXED + RESULT_OFFSET, 1}, 1, 0) == 1);
}

static void written_across_processes(void)
{
    load_copy(true);
    CHECK(mprotect(FIXED, PAGE, RUNNABLE | PROT_WRITE) == 0);
    patch_twice(FIXED, by_process_vm_writev);
}

CASES(CASE(helper_writes), CASE(helper_runs), CASE(memory_by_every_write),
      CASE(memory_behind_a_reused_descriptor), CASE(memory_from_another_program),
      CASE(memory_of_a_child_only), CASE(memory_of_a_running_child), CASE(unprotected_under_a_running_thread),
      CASE(memory_in_a_sandbox), CASE(poked), CASE(file_by_every_write), CASE(file_by_a_ring),
      CASE(memory_by_a_ring), CASE(file_cut_short), CASE(file_with_a_hole), CASE(file_shared_before_or_after),
      CASE(file_shared_by_another_program), CASE(second_view_of_execute_only_memory),
      CASE(hole_through_a_view), CASE(written_across_processes))

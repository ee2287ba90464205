/* shared_memory MODE [wait]: two processes map memory in the way that MODE names. Each reads all of it, and
 * they then take turns to count in its first word. With `wait`, the first says "ready" when it has mapped the
 * memory, and goes on when it has read a byte. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TURNS = 100, PAGE = 4096, BYTES = 64 * PAGE, BOTH = PROT_READ | PROT_WRITE };
enum { FIRST_PIPE = 20, MEMORY_FD = 30 };

static const char *mode;
static char *memory;
static int streams;

static int is(const char *name)
{
    return strcmp(mode, name) == 0;
}

static void check(long result)
{
    if (result == -1) {
        perror(mode);
        _exit(1);
    }
}

static char *map(void *address, size_t size, int flags, int fd, off_t offset)
{
    char *result = mmap(address, size, BOTH, flags | (address ? MAP_FIXED : 0) | (fd < 0 ? MAP_ANONYMOUS : 0),
                        fd, offset);
    check((long)result);
    return result;
}

__attribute__((noipa)) static void sweep(const volatile char *start)
{
    for (int i = 0; i < BYTES; i += 64)
        (void)start[i];
}

__attribute__((noipa)) static void count(volatile long *word)
{
    if (streams)
        __asm__ volatile("movnti %1, %0; sfence" : "=m"(*word) : "r"(1L));
    else
        ++*word;
}

static int play(int me)
{
    char token = 0;
    for (int i = 0; i <= TURNS; i++) {
        check(read(FIRST_PIPE + 2 * me, &token, 1));
        if (i == 0)
            sweep(memory);
        else
            count((long *)memory);
        check(write(FIRST_PIPE + 2 * !me + 1, &token, 1));
    }
    if (me == 1) /* To take a line from a child that has ended is no transfer. */
        check(read(FIRST_PIPE + 2, &token, 1));
    return 0;
}

/* The memory lies a page into it. */
static int new_file(const char *path)
{
    unlink(path);
    int fd = is("memfd") ? memfd_create("", 0) : open(path, O_RDWR | O_CREAT, 0600);
    check(ftruncate(fd, BYTES + PAGE));
    return fd;
}

static void map_first(void)
{
    if (is("file") || is("memfd") || is("other-file") || is("private-file")) {
        check(dup2(new_file("memory"), MEMORY_FD));
        memory = map(NULL, BYTES + PAGE, is("private-file") ? MAP_PRIVATE : MAP_SHARED, MEMORY_FD, 0) + PAGE;
    } else if (is("segment") || is("detached")) {
        int id = shmget(IPC_PRIVATE, BYTES, 0600);
        check((long)(memory = shmat(id, NULL, 0)));
        check(shmctl(id, IPC_RMID, NULL));
        char text[16];
        sprintf(text, "%d", id);
        setenv("SEGMENT", text, 1);
    } else if (is("zero")) {
        memory = map(NULL, BYTES, MAP_SHARED, open("/dev/zero", O_RDWR), 0);
    } else {
        memory = map(NULL, BYTES, is("private") || is("clone") ? MAP_PRIVATE : MAP_SHARED, -1, 0);
    }
    if (is("withheld"))
        check(madvise(memory, BYTES, MADV_DONTFORK));
}

/* A new program maps the memory for itself. */
static void map_second(void)
{
    const char *segment = getenv("SEGMENT");
    if (segment)
        check((long)(memory = shmat(atoi(segment), NULL, 0)));
    else
        memory = map(NULL, BYTES, is("private-file") ? MAP_PRIVATE : MAP_SHARED,
                     is("memfd")        ? MEMORY_FD
                     : is("other-file") ? new_file("memory")
                                        : open("memory", O_RDWR),
                     PAGE);
}

static int be_child(void *program)
{
    if (strstr(mode, "file") || is("memfd") || is("segment"))
        check(execl(program, program, mode, "second", NULL));
    if (is("moved"))
        memory =
            mremap(memory, BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, map(NULL, BYTES, MAP_PRIVATE, -1, 0));
    if (is("unmapped"))
        check(munmap(memory, BYTES));
    if (is("detached"))
        check(shmdt(memory));
    if (is("unmapped") || is("detached") || is("withheld"))
        check((long)mmap(memory, BYTES, BOTH, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
    if (is("nobody") && getuid() == 0) /* furrow moves it away from its relatives. */
        check(setuid(65534));
    if (is("replaced"))
        map(memory, BYTES, MAP_PRIVATE, -1, 0);
    _exit(play(1));
}

int main(int argc, char **argv)
{
    static char stack[1 << 16];
    mode = argv[1];
    streams = is("streamed");
    if (argc > 2 && strcmp(argv[2], "second") == 0) {
        map_second();
        return play(1);
    }
    for (int i = 0, ends[2]; i < 4; i += 2) {
        check(pipe(ends));
        check(dup2(ends[0], FIRST_PIPE + i));
        check(dup2(ends[1], FIRST_PIPE + i + 1));
    }
    map_first();
    if (argc > 2) {
        check(write(1, "ready\n", 6));
        check(read(0, stack, 1));
    }
    check(write(FIRST_PIPE + 3, "", 1)); /* The child goes first. */
    check(clone(be_child, stack + sizeof stack, SIGCHLD | (is("clone") ? CLONE_VM : 0), argv[0]));
    int status = play(0);
    check(wait(&status));
    printf("%ld\n", *(long *)memory);
    return status != 0;
}

/* moved_code.c: runs work(), which writes 100 times, from memory that is hard to trace to a file.
 *
 * With -DLIBRARY it is only that function, on pages of its own. Otherwise: moved_code CASE LIBRARY */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#ifdef LIBRARY
volatile int cell;

__attribute__((noinline)) static void write_once(int value)
{
    cell = value;
}

__attribute__((section("other_text"))) void work(void)
{
    for (int i = 0; i < 100; i++)
        write_once(i);
}
#else
enum { PAGE = 4096 };

static void *load_copy(const char *library, const char *how)
{
    char path[64];
    int fd = strcmp(how, "memfd") == 0 ? memfd_create("copy", 0) : open(how, O_RDWR | O_CREAT, 0700);
    sendfile(fd, open(library, O_RDONLY), NULL, 1 << 20);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *handle = dlopen(path, RTLD_NOW);
    close(fd);
    if (strcmp(how, "unlinked") == 0)
        unlink(how);
    return handle;
}

static void remap(void *code, int fd, int is_changed)
{
    void *page = (void *)((uintptr_t)code & -PAGE);
    if (fd >= 0 && ftruncate(fd, PAGE) != 0)
        return;
    char *copy =
        mmap(NULL, PAGE, PROT_READ | PROT_WRITE, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    memcpy(copy, page, PAGE);
    if (is_changed)
        memset(copy, 0xc3, PAGE); /* ret */
    mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
    mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page);
}

int main(int argc, char **argv)
{
    const char *how = argv[1];
    void (*work)(void) = dlsym(load_copy(argv[argc - 1], how), "work");
    if (strstr(how, "after_running"))
        work();
    if (strstr(how, "remapped"))
        remap(work, strstr(how, "to_file") ? memfd_create("pages", 0) : -1, strstr(how, "changed") != NULL);
    if (strstr(how, "waiting")) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        dprintf(STDOUT_FILENO, "ready\n");
        getchar();
    }
    work();
    return 0;
}
#endif

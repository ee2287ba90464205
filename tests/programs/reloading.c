/* reloading.c: `reloading LIBRARY COUNT` loads and calls a library that many times, then changes its result
 * in the file, and does so once more. The library is this file with -DLIBRARY. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { RESULT = 0x13572468, NEW_RESULT = 0x24681357 };

#ifdef LIBRARY
/* A thousand blocks. */
int answer(void);
int answer(void)
{
    __asm__ volatile(".rept 1000; jmp 1f; int3; 1:; .endr");
    return RESULT;
}
#else
static int load_and_call(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    int (*answer)(void) = NULL;
    *(void **)&answer = dlsym(library, "answer");
    int result = answer();
    CHECK(dlclose(library) == 0);
    return result;
}

static void change_result(const char *path)
{
    static char bytes[1 << 16];
    int fd = open(path, O_RDWR);
    ssize_t size = read(fd, bytes, sizeof bytes);
    CHECK(size > 0);
    const char *found = memmem(bytes, (size_t)size, &(int){RESULT}, sizeof(int));
    CHECK(found && pwrite(fd, &(int){NEW_RESULT}, sizeof(int), found - bytes) == sizeof(int));
    close(fd);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        CHECK(load_and_call(argv[1]) == RESULT);
    change_result(argv[1]);
    CHECK(load_and_call(argv[1]) == NEW_RESULT);
    return 0;
}
#endif

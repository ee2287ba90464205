/* Globals of the program, and of two libraries that are loaded at one address in turn. */
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "touch.h"

__asm__(".data\n"
        ".type before, @object\n.size before, 16\nbefore: .zero 16\n"
        ".type table, @object\n.size table, 64\ntable: .zero 64\n"
        ".type table_alias, @object\n.size table_alias, 8\ntable_alias = table\n"
        ".type table_tail, @object\n.size table_tail, 16\ntable_tail: .zero 16\n.text");
extern char table[] __attribute__((visibility("hidden")));
__thread long own_total;

static char *use_library(const char *path, const char *name, const char *label)
{
    void *library = dlopen(path, RTLD_NOW);
    assert(library);
    char *global = dlsym(library, name);
    touch(label, global, 8);
    dlclose(library);
    return global;
}

int main(int argc, char **argv)
{
    static short counter;
    touch("before", table, -2);
    touch("into", table, -1);
    touch("first", table, 0);
    touch("last", table, 62);
    touch("out", table, 63);
    touch("after", table, 64);
    touch("counter", &counter, 0);
    touch("own", &own_total, 0);
    if (argc < 3)
        return 0;
    char *global = use_library(argv[1], "red", "red");
    void *page = mmap((void *)((uintptr_t)global & -4096UL), 4096, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert(page != MAP_FAILED);
    touch("unloaded", global, 8);
    munmap(page, 4096);
    use_library(argv[2], "blue", "blue");
    use_library(argv[1], "red", "red-again");
    return 0;
}

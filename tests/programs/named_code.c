/* named_code.c: generates functions that write N times, and names each writes_N as a runtime would.
 *
 *     named_code map|dump|v8 CASE
 *
 * Prints the path of each perf map, for the test to remove. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { CODE_BYTES = 32, WRITE_AT = 21, LOAD = 0, MOVE = 1, DEBUG_INFO = 2 };

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, names)

static FILE *names;
static int is_map, is_v8, cell;
static uint8_t *page;

static void open_names(const char *mode)
{
    char path[64];
    snprintf(path, sizeof path, is_map ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    names = fopen(path, mode);
    if (is_map) {
        dprintf(STDOUT_FILENO, "%s\n", path);
        return;
    }
    PUT(uint32_t, 0x4a695444, 1, 40, 62, is_v8 ? 0xdeadbeef : 0, getpid(), 0, 0, 0, 0);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(names), 0) == MAP_FAILED)
        abort();
}

static void begin_record(uint32_t id, size_t size)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    PUT(uint32_t, id, 16 + size);
    PUT(uint64_t, now.tv_sec * 1000000000 + now.tv_nsec);
}

/* The write is on line N. */
static void announce(const uint8_t *code, uint32_t count)
{
    char name[32];
    size_t size = sprintf(name, is_v8 ? "writes_%u /made.js:1:1" : "writes_%u", count) + 1;
    uint64_t address = (uintptr_t)code, lines_at = address + (is_v8 ? 64 : 0);
    if (is_map) {
        fprintf(names, "not a line\n0x%lx %x %s\r\n", address, CODE_BYTES, name);
        return;
    }
    const char *again = is_v8 ? "\x9f$V6\5\0\0\xe3" : "\xff"; /* Node 20 damages names so. */
    size_t again_bytes = is_v8 ? sizeof "/made.js" : sizeof "\xff";
    begin_record(DEBUG_INFO, 16 + 2 * 16 + sizeof "/made.js" + again_bytes);
    PUT(uint64_t, address, 2, lines_at, 1);
    fwrite("/made.js", sizeof "/made.js", 1, names);
    PUT(uint64_t, lines_at + WRITE_AT, count);
    fwrite(again, again_bytes, 1, names);
    begin_record(LOAD, 40 + size + CODE_BYTES);
    PUT(uint64_t, 0, address, address, CODE_BYTES, count);
    fwrite(name, size, 1, names);
    fwrite(code, CODE_BYTES, 1, names);
}

/* 16 bytes of `filler`; mov ecx, esi; 3 nops; again: mov [rdi], ecx; dec ecx; jnz again; ret */
static void generate(uint8_t *code, uint8_t filler)
{
    static const uint8_t loop[] = {0x89, 0xf1, 0x90, 0x90, 0x90, 0x89, 0x0f, 0xff, 0xc9, 0x75, 0xfa, 0xc3};
    memset(code, filler, 16);
    memcpy(code + 16, loop, sizeof loop);
}

static void call(const uint8_t *code, uint32_t count)
{
    ((void (*)(int *, uint32_t))code)(&cell, count);
}

static void make_and_call(uint32_t count, int flushes)
{
    generate(page, 0x90);
    announce(page, count);
    if (flushes)
        fflush(names);
    call(page, count);
}

/* The bytes stay the same, so only the file tells of the change. */
static void reused(void)
{
    make_and_call(100, 1);
    make_and_call(200, 1);
}

static void reused_and_buffered(void)
{
    make_and_call(100, 0);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    make_and_call(200, 0);
}

static void late(void)
{
    generate(page, 0x90);
    generate(page + 64, 0x90);
    call(page, 100);
    call(page + 64, 200);
    announce(page, 100);
    announce(page + 64, 200);
}

/* As in the JVM's map at its exit, the code that was there first is not listed. */
static void replaced_before_listing(void)
{
    generate(page, 0x90);
    call(page, 100);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
    generate(page, 0xf8); /* clc */
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    call(page, 200);
    announce(page, 200);
}

static void moved(void)
{
    make_and_call(100, 0);
    generate(page + 64, 0x90);
    begin_record(MOVE, 48);
    PUT(uint64_t, 0, (uintptr_t)page + 64, (uintptr_t)page, (uintptr_t)page + 64, CODE_BYTES, 100);
    call(page + 64, 100);
}

static void forked(void)
{
    generate(page + 64, 0x90);
    announce(page + 64, 200);
    fflush(names);
    if (fork() == 0) {
        call(page + 64, 200);
        _exit(0);
    }
    wait(NULL);
    make_and_call(100, 1);
}

/* push rax; mov rax, rdi; mov edi, 12345; call rax; pop rdx; mov [rax], eax; ret */
static void calls_malloc(void)
{
    static const uint8_t code[] = {0x50, 0x48, 0x89, 0xf8, 0xbf, 0x39, 0x30, 0,
                                   0,    0xff, 0xd0, 0x5a, 0x89, 0,    0xc3};
    memcpy(page, code, sizeof code);
    ((void (*)(void *(*)(size_t)))page)(malloc);
    announce(page, 1);
}

/* Records of every kind that are too short for their fields, and one that the file's end cuts. */
static void damaged(void)
{
    for (uint32_t id = 0; id < 6; id++) {
        begin_record(id, 24);
        PUT(uint64_t, (uintptr_t)page, UINT64_MAX, UINT64_MAX);
    }
    make_and_call(100, 1);
    begin_record(LOAD, 1000);
}

static void of_another_user(void)
{
    if (fchown(fileno(names), 65533, 65533) == 0)
        make_and_call(100, 1);
}

/* The program before the exec stands for an earlier process with this pid. */
static void stale(void)
{
    announce(page, 100);
    fflush(names);
    execl("/proc/self/exe", "named_code", "map", "appended", NULL);
}

static void appended(void)
{
    generate(page, 0x90);
    generate(page + 64, 0x90);
    announce(page + 64, 200);
    fflush(names);
    call(page, 100);
    call(page + 64, 200);
}

int main(int argc, char **argv)
{
#define CASE(name)                                                                                           \
    {                                                                                                        \
#name, name                                                                                          \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(reused),
                 CASE(reused_and_buffered),
                 CASE(late),
                 CASE(replaced_before_listing),
                 CASE(moved),
                 CASE(forked),
                 CASE(of_another_user),
                 CASE(stale),
                 CASE(appended),
                 CASE(calls_malloc),
                 CASE(damaged)};
    if (argc < 3)
        return 2;
    is_map = strcmp(argv[1], "map") == 0;
    is_v8 = strcmp(argv[1], "v8") == 0;
    page =
        mmap((void *)0x7000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    open_names(strcmp(argv[2], "appended") == 0 ? "a+" : "w+");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (strcmp(argv[2], cases[i].name) == 0)
            cases[i].run();
    return fclose(names);
}

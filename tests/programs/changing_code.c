/* Code that is written at run time. Most cases run version 1 at FIXED, then version 2, then 1 again. */
#include "check.h"

#define ANYTHING (READ_WRITE | PROT_EXEC)
#define RUNNABLE (PROT_READ | PROT_EXEC)

enum { VERSION_BYTES = 8 };
extern const uint8_t version_1[], version_2[], self_patching[], self_patching_end[];
__asm__(".pushsection .rodata; .balign 8\n"
        "version_1: mov $1, %eax; ret; .balign 8\n"
        "version_2: xor %eax, %eax; mov $2, %al; ret; .balign 8\n"
        "self_patching: mov %edi, 1f + 1(%rip)\n"
        "1: mov $0, %eax; ret\n"
        "self_patching_end: .popsection\n");

static int call(const uint8_t *code)
{
    return ((int (*)(void))code)();
}

static void run_versions(void (*install)(const uint8_t *version))
{
    install(version_1);
    CHECK(call(FIXED) == 1);
    install(version_2);
    CHECK(call(FIXED) == 2);
    install(version_1);
    CHECK(call(FIXED) == 1);
}

static uint8_t *writable_view;
static int file;

static void store(const uint8_t *version)
{
    memcpy(writable_view, version, VERSION_BYTES);
}

static void rewritten(void)
{
    writable_view = map_fixed(PAGE, ANYTHING, MAP_PRIVATE);
    run_versions(store);
}

static void map_file(void)
{
    file = memfd_create("code", 0);
    CHECK(ftruncate(file, PAGE) == 0);
    CHECK(mmap(FIXED, PAGE, RUNNABLE, MAP_SHARED | MAP_FIXED_NOREPLACE, file, 0) == FIXED);
}

static void through_second_mapping(void)
{
    map_file();
    writable_view = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, file, 0);
    run_versions(store);
}

static void write_to_file(const uint8_t *version)
{
    CHECK(pwrite(file, version, VERSION_BYTES, 0) == VERSION_BYTES);
}

static void through_the_file(void)
{
    map_file();
    run_versions(write_to_file);
}

static void unprotect_and_store(const uint8_t *version)
{
    CHECK(mprotect(FIXED, PAGE, READ_WRITE) == 0);
    memcpy(FIXED, version, VERSION_BYTES);
    CHECK(mprotect(FIXED, PAGE, RUNNABLE) == 0);
}

static void between_protections(void)
{
    map_fixed(PAGE, PROT_NONE, MAP_PRIVATE);
    run_versions(unprotect_and_store);
}

static void map_over(const uint8_t *version)
{
    file = memfd_create("code", 0);
    write_to_file(version);
    CHECK(mmap(FIXED, PAGE, RUNNABLE, MAP_PRIVATE | MAP_FIXED, file, 0) == FIXED && close(file) == 0);
}

static void mapped_over(void)
{
    run_versions(map_over);
}

static void move_over(const uint8_t *version)
{
    writable_view = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    store(version);
    CHECK(mprotect(writable_view, PAGE, RUNNABLE) == 0);
    CHECK(mremap(writable_view, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, FIXED) == FIXED);
}

static void moved_over(void)
{
    run_versions(move_over);
}

static void read_from_pipe(const uint8_t *version)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], version, VERSION_BYTES) == VERSION_BYTES);
    CHECK(read(ends[0], FIXED, VERSION_BYTES) == VERSION_BYTES);
}

static void written_by_the_kernel(void)
{
    map_fixed(PAGE, ANYTHING, MAP_PRIVATE);
    run_versions(read_from_pipe);
}

static void *install_version(void *version)
{
    unprotect_and_store(version);
    return NULL;
}

static void install_from_thread(const uint8_t *version)
{
    join(start_thread(install_version, (void *)version));
}

static void changed_by_another_thread(void)
{
    map_fixed(PAGE, PROT_NONE, MAP_PRIVATE);
    run_versions(install_from_thread);
}

static void different_after_fork(void)
{
    map_fixed(PAGE, PROT_NONE, MAP_PRIVATE);
    unprotect_and_store(version_1);
    CHECK(call(FIXED) == 1);
    pid_t child = fork();
    if (child == 0) {
        unprotect_and_store(version_2);
        _exit(call(FIXED));
    }
    expect_exit(child, 2);
    CHECK(call(FIXED) == 1);
}

static void patches_its_next_instruction(void)
{
    memcpy(map_fixed(PAGE, ANYTHING, MAP_PRIVATE), self_patching, self_patching_end - self_patching);
    for (int i = 1; i < 50; i++)
        CHECK(((int (*)(int))FIXED)(i) == i);
}

static void execute_only(void)
{
    memcpy(map_fixed(PAGE, READ_WRITE, MAP_PRIVATE), version_1, VERSION_BYTES);
    CHECK(mprotect(FIXED, PAGE, PROT_EXEC) == 0);
    CHECK(call(FIXED) == 1);
}

/* Copies of one long function, each with its own result. */
extern const uint8_t long_function[], long_function_end[];
__asm__(".pushsection .rodata\n"
        "long_function: mov $0, %eax\n"
        ".rept 12; mov (%rdi), %rdi; add 8(%rdi), %eax; .endr\n"
        "   ret\n"
        "long_function_end: .popsection\n");

/* arguments[2] says how many functions. Each runs twice, long after the other. */
static void much_code(void)
{
    size_t count = arguments[2] ? strtoul(arguments[2], NULL, 10) : 20000;
    size_t size = long_function_end - long_function;
    uint8_t *code = map_fixed(count * size, READ_WRITE, MAP_PRIVATE);
    for (size_t i = 0; i < count; i++) {
        memcpy(code + i * size, long_function, size);
        memcpy(code + i * size + 1, &i, 4);
    }
    CHECK(mprotect(code, count * size, RUNNABLE) == 0);
    void *ring[2] = {ring, (void *)1};
    for (size_t i = 0; i < 2 * count; i++)
        CHECK(((uint32_t(*)(void *))(code + i % count * size))(ring) == i % count + 12);
}

CASES(CASE(rewritten), CASE(through_second_mapping), CASE(through_the_file), CASE(between_protections),
      CASE(mapped_over), CASE(moved_over), CASE(written_by_the_kernel), CASE(changed_by_another_thread),
      CASE(different_after_fork), CASE(patches_its_next_instruction), CASE(execute_only), CASE(much_code))

/* Generated code changes after it has been linked and has turned hot. */
#include "check.h"
#include "hot_template.h"

#include <sys/time.h>
#include <sys/uio.h>

#define ANYTHING (READ_WRITE | PROT_EXEC)
#define RUNNABLE (PROT_READ | PROT_EXEC)

enum { WARM_ROUNDS = 60000, FEW_ROUNDS = 7 };

static uint8_t *view = FIXED; /* Where the code can be written. */
static uint32_t terms[TERMS];
static _Atomic uint32_t gate = 1;

static uint32_t run_loop(uint32_t rounds, void *place)
{
    return ((hot_loop *)FIXED)(rounds, place, &gate);
}

static void expect_terms(uint32_t rounds)
{
    uint32_t place;
    CHECK(run_loop(rounds, &place) == rounds * (1 + terms[0] + terms[1] + terms[2]));
}

/* The recorder needs a moment to see the profile. */
static void warm_up(void)
{
    for (int i = 0; i < 3; i++) {
        expect_terms(WARM_ROUNDS);
        usleep(3000);
    }
}

static void map_template(int protection)
{
    memcpy(map_fixed(TEMPLATE_BYTES, ANYTHING, MAP_PRIVATE), hot_template, TEMPLATE_BYTES);
    CHECK(mprotect(FIXED, TEMPLATE_BYTES, protection) == 0);
}

/* Each term changes once under hot code, and then so often that its links are given up. */
static void change_terms(void (*patch)(unsigned term))
{
    for (unsigned i = 0; i < 25 * TERMS; i++) {
        if (i < TERMS)
            warm_up();
        terms[i % TERMS] = 0x1010101 * (1 + i % 7);
        patch(i % TERMS);
        expect_terms(FEW_ROUNDS);
    }
    warm_up();
}

static void store(unsigned term)
{
    memcpy(view + term_offsets[term], &terms[term], sizeof *terms);
}

static void stored(void)
{
    map_template(ANYTHING);
    change_terms(store);
}

static void map_two_views(void)
{
    int file = memfd_create("code", 0);
    CHECK(write(file, hot_template, TEMPLATE_BYTES) == TEMPLATE_BYTES);
    CHECK(mmap(FIXED, TEMPLATE_BYTES, RUNNABLE, MAP_SHARED | MAP_FIXED_NOREPLACE, file, 0) == FIXED);
    view = mmap(NULL, TEMPLATE_BYTES, READ_WRITE, MAP_SHARED, file, 0);
}

static void store_in_child(unsigned term)
{
    pid_t child = fork();
    if (child == 0) {
        store(term);
        _exit(0);
    }
    expect_exit(child, 0);
}

static void stored_by_another_process(void)
{
    map_two_views();
    change_terms(store_in_child);
}

static void patch_itself(void)
{
    warm_up();
    CHECK(run_loop(100, view + term_offsets[0]) == 100 + 100 * 101 / 2);
}

static void stored_by_the_same_block(void)
{
    map_template(ANYTHING);
    patch_itself();
}

static void stored_by_the_same_block_through_another_view(void)
{
    map_two_views();
    patch_itself();
}

static void read_from_pipe(unsigned term)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && write(ends[1], &terms[term], sizeof *terms) == sizeof *terms);
    CHECK(read(ends[0], FIXED + term_offsets[term], sizeof *terms) == sizeof *terms);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void read_into(void)
{
    map_template(ANYTHING);
    change_terms(read_from_pipe);
}

static void write_to_process(unsigned term)
{
    struct iovec from = {&terms[term], sizeof *terms}, to = {FIXED + term_offsets[term], sizeof *terms};
    CHECK(process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof *terms);
}

static void written_as_from_outside(void)
{
    map_template(ANYTHING);
    change_terms(write_to_process);
}

static void write_to_memory_file(unsigned term)
{
    int file = open("/proc/self/mem", O_WRONLY);
    CHECK(pwrite(file, &terms[term], sizeof *terms, (off_t)FIXED + term_offsets[term]) == sizeof *terms);
    CHECK(close(file) == 0);
}

static void written_while_protected(void)
{
    map_template(RUNNABLE);
    change_terms(write_to_memory_file);
}

/* Only the pages of the term are flipped. */
static void flip_and_store(unsigned term)
{
    size_t size = term == TERMS - 1 ? TEMPLATE_BYTES : PAGE;
    CHECK(mprotect(FIXED, size, READ_WRITE) == 0);
    store(term);
    CHECK(mprotect(FIXED, size, RUNNABLE) == 0);
}

static void flipped(void)
{
    map_template(RUNNABLE);
    change_terms(flip_and_store);
}

static void run_while_writable(unsigned term)
{
    CHECK(mprotect(FIXED + PAGE, PAGE, ANYTHING) == 0);
    if (term != TERMS - 1)
        CHECK(mprotect(FIXED, PAGE, ANYTHING) == 0);
    run_loop(FEW_ROUNDS, &(uint32_t){0});
    if (term == TERMS - 1) /* Its first byte lies in the first page, and stays. */
        terms[term] = (terms[term] & ~0xffU) | FIXED[term_offsets[term]];
    size_t skipped = term == TERMS - 1;
    memcpy(FIXED + term_offsets[term] + skipped, (uint8_t *)&terms[term] + skipped, sizeof *terms - skipped);
    expect_terms(FEW_ROUNDS);
    CHECK(mprotect(FIXED, TEMPLATE_BYTES, RUNNABLE) == 0);
}

static void made_writable_for_a_while(void)
{
    map_template(RUNNABLE);
    change_terms(run_while_writable);
}

static void move_over(unsigned term)
{
    view = mmap(NULL, TEMPLATE_BYTES, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(view, FIXED, TEMPLATE_BYTES);
    store(term);
    CHECK(mprotect(view, TEMPLATE_BYTES, RUNNABLE) == 0);
    CHECK(mremap(view, TEMPLATE_BYTES, TEMPLATE_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, FIXED) == FIXED);
}

static void moved_over(void)
{
    map_template(RUNNABLE);
    change_terms(move_over);
}

static unsigned signalled_term;

HANDLER(store_and_open_gate)
{
    store(signalled_term);
    gate = 1;
}

/* The change comes while the loop spins at its gate. */
static void store_in_handler(unsigned term)
{
    signalled_term = term;
    gate = 0;
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL) == 0);
}

static void stored_by_a_handler(void)
{
    map_template(ANYTHING);
    handle(SIGALRM, store_and_open_gate, 0);
    change_terms(store_in_handler);
}

static void *store_later(void *term)
{
    usleep(200);
    store((unsigned)(uintptr_t)term);
    gate = 1;
    return NULL;
}

static void store_in_thread(unsigned term)
{
    gate = 0;
    CHECK(pthread_detach(start_thread(store_later, (void *)(uintptr_t)term)) == 0);
}

static void stored_by_another_thread(void)
{
    map_template(ANYTHING);
    change_terms(store_in_thread);
}

static void *take_away_later(void *unused)
{
    usleep(2000);
    CHECK(mprotect(FIXED, TEMPLATE_BYTES, READ_WRITE) == 0);
    return unused;
}

HANDLER(give_back)
{
    CHECK((greg_t)info->si_addr == saved_registers(context)[REG_RIP] && info->si_code == SEGV_ACCERR);
    store(1);
    CHECK(mprotect(FIXED, TEMPLATE_BYTES, ANYTHING) == 0);
    gate = 1;
}

static void made_unrunnable_by_another_thread(void)
{
    map_template(ANYTHING);
    handle(SIGSEGV, give_back, 0);
    warm_up();
    gate = 0;
    terms[1] = 5;
    pthread_t thread = start_thread(take_away_later, NULL);
    expect_terms(FEW_ROUNDS);
    join(thread);
}

HANDLER(give_back_second_page)
{
    CHECK(info->si_addr == FIXED + PAGE && saved_registers(context)[REG_RIP] == (greg_t)FIXED + PAGE - 3);
    CHECK(mprotect(FIXED + PAGE, PAGE, ANYTHING) == 0);
    gate = 2;
}

/* The pages are separate mappings, and an instruction reaches from one into the other. */
static void next_mapping_made_unrunnable(void)
{
    map_template(ANYTHING);
    CHECK(madvise(FIXED + PAGE, PAGE, MADV_DONTDUMP) == 0);
    handle(SIGSEGV, give_back_second_page, 0);
    warm_up();
    CHECK(mprotect(FIXED + PAGE, PAGE, READ_WRITE) == 0);
    expect_terms(FEW_ROUNDS);
    CHECK(gate == 2);
}

static void discarded(void)
{
    map_template(RUNNABLE);
    warm_up();
    pid_t child = fork();
    if (child == 0) {
        CHECK(madvise(FIXED, PAGE, MADV_DONTNEED) == 0);
        __asm__ volatile("call *%0"
                         :
                         : "r"(FIXED), "a"(0), "D"(1), "S"(terms), "d"(&gate)); /* Zeros write at rax. */
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
    expect_terms(FEW_ROUNDS);
}

static void diverge(void (*patch)(unsigned term))
{
    warm_up();
    pid_t child = fork();
    for (unsigned i = 0; i < 20 * TERMS; i++) {
        terms[i % TERMS] = 2 * i + (child == 0);
        patch(i % TERMS);
        expect_terms(i < TERMS ? WARM_ROUNDS : 1000);
    }
    if (child == 0)
        _exit(0);
    expect_exit(child, 0);
}

static void different_after_fork(void)
{
    map_template(ANYTHING);
    diverge(store);
}

static void flipped_after_fork(void)
{
    map_template(RUNNABLE);
    diverge(flip_and_store);
}

/* dec %edi; jnz 0; ret */
static void count_down(int protection)
{
    memcpy(map_fixed(PAGE, ANYTHING, MAP_PRIVATE), "\xff\xcf\x75\xfc\xc3", 5);
    CHECK(mprotect(FIXED, PAGE, protection) == 0);
    for (int i = 0; i < 20; i++, usleep(5000))
        run_loop(100000, NULL);
}

static void tight_loop(void)
{
    count_down(ANYTHING);
}

static void protected_tight_loop(void)
{
    count_down(RUNNABLE);
}

/* The routine gets a name of its own only at the end. */
static void named_late(void)
{
    map_template(ANYTHING);
    warm_up();
    warm_up();
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    CHECK(map && fprintf(map, "%p 100 loop\n%p 10 routine\n", FIXED, FIXED + PAGE - 3) > 0 &&
          fclose(map) == 0);
    say(path);
}

static _Atomic bool is_over;

static void *keep_running(void *unused)
{
    for (; !is_over; usleep(1000))
        expect_terms(1000);
    return unused;
}

/* A thread and a process sleep in a system call that generated code has made. */
static void *sleep_in_code(void *pipe_end)
{
    static const uint8_t code[] = {0x31, 0xc0, 0x0f, 0x05, 0xc3}; /* xor %eax, %eax; syscall; ret */
    uint8_t *place = mmap(NULL, PAGE, ANYTHING, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), byte;
    CHECK(((long (*)(int, void *, size_t))memcpy(place, code, sizeof code))(*(int *)pipe_end, &byte, 1) == 1);
    expect_terms(FEW_ROUNDS);
    return NULL;
}

/* arguments[2] says how many versions of a function are written, each over an earlier one. */
static void many_versions(void)
{
    enum { PLACES = 4096, BYTES = 8 };
    uint32_t count = arguments[2] ? (uint32_t)atoi(arguments[2]) : 45000;
    int ends[2];
    CHECK(pipe(ends) == 0);
    map_template(ANYTHING);
    pid_t child = fork();
    if (child == 0)
        _exit(sleep_in_code(ends) != NULL);
    pthread_t runner = start_thread(keep_running, NULL), sleeper = start_thread(sleep_in_code, ends);
    uint8_t *code = mmap(NULL, PLACES * BYTES, ANYTHING, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (uint32_t version = 0; version < count; version++) {
        uint8_t *place = code + version % PLACES * BYTES;
        place[0] = 0xb8; /* mov $version, %eax; ret */
        memcpy(place + 1, &version, sizeof version);
        place[5] = 0xc3;
        __asm__ volatile("" ::: "memory");
        CHECK(((uint32_t(*)(void))place)() == version);
    }
    is_over = true;
    CHECK(write(ends[1], "ab", 2) == 2);
    join(runner);
    join(sleeper);
    expect_exit(child, 0);
}

CASES(CASE(stored), CASE(stored_by_another_process), CASE(stored_by_the_same_block),
      CASE(stored_by_the_same_block_through_another_view), CASE(read_into), CASE(written_as_from_outside),
      CASE(written_while_protected), CASE(flipped), CASE(made_writable_for_a_while), CASE(moved_over),
      CASE(stored_by_a_handler), CASE(stored_by_another_thread), CASE(made_unrunnable_by_another_thread),
      CASE(next_mapping_made_unrunnable), CASE(discarded), CASE(different_after_fork),
      CASE(flipped_after_fork), CASE(tight_loop), CASE(protected_tight_loop), CASE(named_late),
      CASE(many_versions))

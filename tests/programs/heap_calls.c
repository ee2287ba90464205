/* heap_calls.c: calls an allocator of its own in the ways that translated code logs by itself, and in those
 * that it must leave to the runtime. Prints the events that should follow. With an argument, a second thread
 * has run first. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/time.h>
#include <ucontext.h>

enum { ROUNDS = 3000, TOO_LARGE = 1 << 20, ABANDONED = 1 << 21, KEPT_ONE_IN = 7 };
enum { MALLOC, CALLOC, REALLOC }; /* As the trace numbers them. */

#define APART __attribute__((noipa)) static

static char blocks[8 * ROUNDS];
static size_t block_count;
static void *escape[5];
static sigjmp_buf after_fault;
static volatile uintptr_t fault_pc;

/* Under jemalloc's names, so that the C library keeps its own allocator. */
APART void *je_malloc(size_t size)
{
    if (size == ABANDONED)
        __builtin_longjmp(escape, 1);
    return size == TOO_LARGE ? NULL : &blocks[block_count++];
}

APART void je_free(void *block)
{
    (void)block;
}

APART void je_cfree(void *block)
{
    je_free(block);
}

APART void *je_calloc(size_t count, size_t size)
{
    return je_malloc(count * size);
}

APART void *je_realloc(void *old, size_t size)
{
    je_free(old);
    return je_malloc(size);
}

APART void *not_an_allocator(size_t size)
{
    return &blocks[size % 2];
}

/* Each of these calls has its return address in the same place. */
APART void leave_by_a_jump(void)
{
    if (!__builtin_setjmp(escape))
        je_malloc(ABANDONED);
    not_an_allocator(1);
    __asm__ volatile("");
}

static void *allocated(void *block, size_t size, int allocator)
{
    printf("allocate,%lu,%zu,%d\n", (unsigned long)block, size, allocator);
    return block;
}

static void *released(void *block)
{
    printf("release,%lu,0,\n", (unsigned long)block);
    return block;
}

APART void call_allocators(void)
{
    for (size_t size = 1; size <= ROUNDS; size++) {
        je_free(released(allocated(je_malloc(size), size, MALLOC)));
        je_free(NULL);
        je_malloc(TOO_LARGE);
        leave_by_a_jump();
        je_cfree(released(allocated(je_calloc(size, 3), 3 * size, CALLOC)));
        void *block = allocated(je_realloc(NULL, size), size, REALLOC);
        block = allocated(je_realloc(released(block), 2 * size), 2 * size, REALLOC);
        if (size % KEPT_ONE_IN)
            je_free(released(block));
    }
}

/* Its second instruction is the first to touch the stack. */
extern char je_mallocx[];
__asm__(".pushsection .text; .globl je_mallocx; .type je_mallocx, @function\n"
        "je_mallocx: nop; ret; .size je_mallocx, 2; .popsection");

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)info;
    fault_pc = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    siglongjmp(after_fault, number);
}

static int faults_where_it_should(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              NULL);
    if (!sigsetjmp(after_fault, 1))
        __asm__ volatile("mov $8, %esp; jmp je_mallocx");
    return fault_pc == (uintptr_t)je_mallocx + 1;
}

static void on_timer(int number)
{
    (void)number;
}

static void *do_nothing(void *unused)
{
    return unused;
}

APART void window(void)
{
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t other;
    if (argc > 1 && pthread_create(&other, NULL, do_nothing, NULL) == 0)
        pthread_join(other, NULL);
    printf("%lu %lu\n", (unsigned long)blocks, (unsigned long)(blocks + sizeof blocks));
    signal(SIGALRM, on_timer);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    call_allocators();
    signal(SIGALRM, SIG_IGN);
    window();
    return !faults_where_it_should();
}

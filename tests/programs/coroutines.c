/* Switches stacks in the way that argv[1] names, with the stacks where argv[2] says. Each marker is named
 * after the callers that it should have, innermost first. Only `work` and its callees write to `inside`,
 * ROUNDS times for each coroutine that calls it, and only others write to `outside`.
 *
 * argv[3] is "alone", "threads" to resume each coroutine on two threads in turn, "fork" to finish them in a
 * child, or a number of short coroutines to run one after another. */
#include <alloca.h>
#include <furrow/markers.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline))
#define CALLERS(names) FURROW_EVENT(names, 0)

enum { COUNT = 4, ROUNDS = 6, STACK_BYTES = 1 << 15 };
enum way { CONTEXT, BY_RETURN, BY_JUMP, BY_LONGJMP };

struct context {
    ucontext_t whole;
    jmp_buf landing;
    void *sp;
    int has_landing;
};

struct coroutine {
    struct context own, *resumer;
    int works;
};

volatile long inside, outside;
static enum way way;
static struct coroutine coroutines[COUNT], *volatile starting;
static char low_stacks[COUNT][STACK_BYTES];
static atomic_int turn;

void switch_by_return(void **from, void *to);
void switch_by_jump(void **from, void *to);
void call_on_stack(void (*function)(void), void *sp);

#define PUSHES "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi);"
#define POPS "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp;"
__asm__(".pushsection .text;"
        "switch_by_return:" PUSHES "mov %rsi, %rsp;" POPS "ret;"
        "switch_by_jump:" PUSHES "mov %rsi, %rsp; mov 48(%rsp), %r8;" POPS "lea 8(%rsp), %rsp; jmp *%r8;"
        "call_on_stack: push %rbp; mov %rsp, %rbp; mov %rsi, %rsp; call *%rdi; mov %rbp, %rsp; pop %rbp; ret;"
        ".popsection");

FUNCTION static void transfer(struct context *from, struct context *to)
{
    if (way == CONTEXT) {
        swapcontext(&from->whole, &to->whole);
    } else if (way == BY_LONGJMP) {
        from->has_landing = 1;
        if (_setjmp(from->landing))
            return;
        if (to->has_landing)
            _longjmp(to->landing, 1);
        setcontext(&to->whole);
    } else {
        (way == BY_JUMP ? switch_by_jump : switch_by_return)(&from->sp, to->sp);
    }
}

FUNCTION static void step(struct coroutine *self, volatile long *counter)
{
    transfer(&self->own, self->resumer);
    if (self->works)
        CALLERS("work body");
    else
        CALLERS("idle body");
    *counter = 1;
}

long work(struct coroutine *self);
long idle(struct coroutine *self);
long visit(char *stack);

FUNCTION long work(struct coroutine *self)
{
    for (int i = 0; i < ROUNDS; i++) {
        volatile char *scratch = alloca(3000 + (size_t)self->works);
        scratch[0] = 0;
        step(self, &inside);
    }
    CALLERS("body");
    return 1000 + (self - coroutines);
}

FUNCTION long idle(struct coroutine *self)
{
    for (int i = 0; i < ROUNDS; i++)
        step(self, &outside);
    CALLERS("body");
    return self - coroutines;
}

FUNCTION static void body(void)
{
    struct coroutine *self = starting;
    outside = self->works ? work(self) : idle(self);
    CALLERS("");
    transfer(&self->own, self->resumer);
    abort();
}

static void prepare(struct coroutine *coroutine, char *stack, int works)
{
    coroutine->works = works;
    coroutine->own.has_landing = 0;
    getcontext(&coroutine->own.whole);
    coroutine->own.whole.uc_stack = (stack_t){stack, 0, STACK_BYTES};
    makecontext(&coroutine->own.whole, body, 0);
    uintptr_t *top = (uintptr_t *)(stack + STACK_BYTES - 64);
    top[-2] = (uintptr_t)body;
    coroutine->own.sp = top - 8;
}

FUNCTION static void resume(struct coroutine *coroutine)
{
    struct context home;
    coroutine->resumer = &home;
    starting = coroutine;
    transfer(&home, &coroutine->own);
    coroutine->resumer = NULL;
    outside = 2;
}

FUNCTION static void run_round(void)
{
    for (int i = 0; i < COUNT; i++)
        resume(&coroutines[i]);
    outside = 3;
}

static void *take_turns(void *parity)
{
    for (int round = (int)(intptr_t)parity; round <= ROUNDS; round += 2) {
        while (atomic_fetch_add(&turn, 0) != round)
            sched_yield();
        run_round();
        CALLERS("");
        atomic_fetch_add(&turn, 1);
    }
    return NULL;
}

static void elsewhere(void)
{
    outside = 4;
}

/* Its callee runs on a stack of its own, and it goes on afterwards. */
FUNCTION long visit(char *stack)
{
    call_on_stack(elsewhere, stack + STACK_BYTES - 64);
    CALLERS("main");
    inside = 2;
    return 7;
}

int main(int argc, char **argv)
{
    static const char *const ways[] = {"context", "return", "jump", "longjmp"};
    _Alignas(16) char high_stacks[COUNT][STACK_BYTES];
    while (argc == 4 && strcmp(argv[1], ways[way]) != 0)
        way++;
    char(*stacks)[STACK_BYTES] = argv[2][0] == 'h' ? high_stacks : low_stacks;
    outside = visit(low_stacks[0]);
    for (int i = 0, count = atoi(argv[3]); i < count; i++) { /* Each is abandoned at its first switch. */
        prepare(&coroutines[0], stacks[0], i % 2);
        resume(&coroutines[0]);
    }
    for (int i = 0; i < COUNT; i++)
        prepare(&coroutines[i], stacks[i], i % 2);
    if (strcmp(argv[3], "threads") == 0) {
        pthread_t threads[2];
        for (intptr_t i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, take_turns, (void *)i);
        return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
    }
    for (int round = 0; round <= ROUNDS; round++) {
        if (round == 3 && strcmp(argv[3], "fork") == 0 && fork() > 0)
            return wait(NULL) < 0;
        run_round();
        CALLERS("");
    }
    return 0;
}

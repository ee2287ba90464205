/* near_stacks.c: a thread starts a coroutine by `mov rsp, reg; call`, on a stack just below its own, and that
 * starts another in the same way. The first also uses alloca. */
#include <alloca.h>
#include <pthread.h>

#define APART __attribute__((noinline))
#define SAVE "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; mov %rsp, (%rdi);"

void start(void **saved, void *top, void (*function)(void));
void resume(void **saved, void *sp);
__asm__(".text; start:" SAVE "mov %rsi, %rsp; call *%rdx; ud2;"
        "resume:" SAVE "mov %rsi, %rsp; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");

enum { STACK_BYTES = 1 << 18 };

static _Alignas(4096) char stacks[3][STACK_BYTES];
static void *home_sp, *outer_sp, *inner_sp;
volatile int inside, outside, room_bytes = 50000;

void inner(void);
void fill(volatile char *room);
void work(void);
void *schedule(void *unused);

APART void inner(void)
{
    for (;;) {
        outside++;
        resume(&inner_sp, outer_sp);
    }
}

APART void fill(volatile char *room)
{
    inside += *room = 1;
}

APART void work(void)
{
    fill(alloca(room_bytes));
    start(&outer_sp, stacks[0] + STACK_BYTES, inner);
    fill(alloca(room_bytes));
    resume(&outer_sp, home_sp);
    fill(alloca(room_bytes));
    resume(&outer_sp, inner_sp);
    fill(alloca(room_bytes));
    resume(&outer_sp, home_sp);
    __builtin_trap();
}

APART void *schedule(void *unused)
{
    start(&home_sp, stacks[1] + STACK_BYTES, work);
    outside++;
    resume(&home_sp, outer_sp);
    outside++;
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stacks[2], STACK_BYTES);
    pthread_create(&thread, &attributes, schedule, NULL);
    return pthread_join(thread, NULL);
}

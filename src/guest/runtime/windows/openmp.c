#include "guest/runtime/windows/openmp.h"
#include "guest/runtime/log/log.h"
#include "guest/runtime/signals/access.h"
#include "model/sync_calls.h"

enum { REGISTER_ARGUMENTS = 6, WORD = sizeof(uint64_t) };
/* They must fit in the slack of the log's buffer. A longer list counts as naming all memory. */
enum { MAX_DEPENDENCES = 1024 };

/* From GCC's gomp-constants.h and LLVM's kmp.h. */
enum { GOMP_FINAL = 1 << 1, GOMP_DEPENDS = 1 << 3, GOMP_IF = 1 << 10, GOMP_NO_GROUP = 1 << 11 };
enum { GOMP_IN = 1, GOMP_MUTEX_SET = 4, GOMP_SET = 5 };
enum { KMP_TIED = 1, KMP_FINAL = 2 };
enum { KMP_IN = 1, KMP_MUTEX_SET = 4, KMP_SET = 8, KMP_ALL_MEMORY = 0x80, KMP_DEPENDENCE_BYTES = 3 * WORD };

static uint64_t argument(struct guest_thread *thread, unsigned number)
{
    if (number < REGISTER_ARGUMENTS)
        return function_argument(thread, number);
    return guest_peek(thread, thread->registers.general[REGISTER_RSP] +
                                  (uint64_t)(number - REGISTER_ARGUMENTS + 1) * WORD);
}

static void log_dependence(struct guest_thread *thread, uint64_t address, enum dependence_kind kind)
{
    log_event(thread, EVENT_SYNC,
              FIELDS(sync_event, .call = SYNC_OMP_DEPENDENCE, .arguments = {address, kind}));
}

static void log_gomp_dependence(struct guest_thread *thread, uint64_t address, enum dependence_kind kind)
{
    log_dependence(thread, address, !address && kind == DEPEND_OUT ? DEPEND_ALL_MEMORY : kind);
}

static enum dependence_kind gomp_object_kind(uint64_t kind)
{
    return kind == GOMP_IN          ? DEPEND_IN
           : kind == GOMP_MUTEX_SET ? DEPEND_MUTEX_SET
           : kind == GOMP_SET       ? DEPEND_SET
                                    : DEPEND_OUT;
}

/* The list is {count, outs, addresses...}, or {0, count, outs, mutexes, ins, addresses..., objects...}. */
static void log_gomp_list(struct guest_thread *thread, uint64_t list)
{
    uint64_t count = guest_peek(thread, list);
    bool is_long = count == 0;
    if (is_long)
        count = guest_peek(thread, list += WORD);
    uint64_t outs = guest_peek(thread, list += WORD);
    uint64_t mutexes = outs + (is_long ? guest_peek(thread, list += WORD) : 0);
    uint64_t ins = is_long ? mutexes + guest_peek(thread, list += WORD) : count;
    if (count > MAX_DEPENDENCES) {
        log_dependence(thread, 0, DEPEND_ALL_MEMORY);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        uint64_t entry = guest_peek(thread, list += WORD);
        if (i < ins)
            log_gomp_dependence(thread, entry,
                                i < outs      ? DEPEND_OUT
                                : i < mutexes ? DEPEND_MUTEX_SET
                                              : DEPEND_IN);
        else
            log_gomp_dependence(thread, guest_peek(thread, entry),
                                gomp_object_kind(guest_peek(thread, entry + WORD)));
    }
}

/* The arguments from `first` on are a count and a list, twice. An entry is {address, size, flags}. */
static void log_kmp_lists(struct guest_thread *thread, unsigned first)
{
    for (unsigned number = first; number < first + 4; number += 2) {
        int32_t count = (int32_t)argument(thread, number);
        uint64_t entry = argument(thread, number + 1);
        if (count > MAX_DEPENDENCES) {
            log_dependence(thread, 0, DEPEND_ALL_MEMORY);
            return;
        }
        for (int32_t i = 0; i < count; i++, entry += KMP_DEPENDENCE_BYTES) {
            uint64_t address = guest_peek(thread, entry);
            uint8_t flags = (uint8_t)guest_peek(thread, entry + KMP_DEPENDENCE_BYTES - WORD);
            log_dependence(thread, address,
                           flags == KMP_ALL_MEMORY || address == UINT64_MAX ? DEPEND_ALL_MEMORY
                           : flags == KMP_IN                                ? DEPEND_IN
                           : flags == KMP_MUTEX_SET                         ? DEPEND_MUTEX_SET
                           : flags == KMP_SET                               ? DEPEND_SET
                                                                            : DEPEND_OUT);
        }
    }
}

static void describe_task(struct sync_event *event, uint64_t body, unsigned flags, uint64_t data_bytes)
{
    *event = (struct sync_event){event->call, {body, flags, data_bytes}};
}

/* GOMP_task(body, data, copy, size, alignment, if, flags, dependences) */
static void describe_gomp_task(struct guest_thread *thread, struct sync_event *event)
{
    uint64_t flags = argument(thread, 6);
    if (flags & GOMP_DEPENDS)
        log_gomp_list(thread, argument(thread, 7));
    describe_task(event, argument(thread, 0),
                  ((uint8_t)argument(thread, 5) ? 0 : TASK_UNDEFERRED) |
                      (flags & GOMP_FINAL ? TASK_FINAL : 0),
                  argument(thread, 3));
}

/* GOMP_taskloop(body, data, copy, size, alignment, flags) */
static void describe_gomp_loop(struct guest_thread *thread, struct sync_event *event)
{
    uint64_t flags = argument(thread, 5);
    describe_task(event, argument(thread, 0),
                  (flags & GOMP_IF ? 0 : TASK_UNDEFERRED) | (flags & GOMP_FINAL ? TASK_FINAL : 0) |
                      (flags & GOMP_NO_GROUP ? TASK_NO_GROUP : 0),
                  argument(thread, 3));
}

/* __kmpc_omp_task_alloc(place, thread, flags, size, size of the pointers to shared variables, body) */
static void describe_kmp_task(struct guest_thread *thread, struct sync_event *event)
{
    uint64_t flags = argument(thread, 2);
    describe_task(event, argument(thread, 5),
                  TASK_GETS_DESCRIPTOR | (flags & KMP_TIED ? 0 : TASK_UNTIED) |
                      (flags & KMP_FINAL ? TASK_FINAL : 0),
                  (argument(thread, 3) + WORD - 1) / WORD * WORD + argument(thread, 4));
}

void openmp_describe_call(struct guest_thread *thread, struct sync_event *event)
{
    switch (event->call) {
    case SYNC_OMP_NEW_TASK:
        describe_gomp_task(thread, event);
        break;
    case SYNC_OMP_NEW_TASK_LOOP:
        describe_gomp_loop(thread, event);
        break;
    case SYNC_OMP_WAIT_FOR_DEPENDENCES:
        log_gomp_list(thread, argument(thread, 0));
        break;
    case SYNC_KMP_TASK_ALLOCATE:
        describe_kmp_task(thread, event);
        break;
    case SYNC_KMP_TASK_WITH_DEPENDENCES:
        log_kmp_lists(thread, 3);
        break;
    case SYNC_KMP_WAIT_FOR_DEPENDENCES:
        log_kmp_lists(thread, 2);
        break;
    case SYNC_KMP_TASK_LOOP: /* (place, thread, task, if, lower, upper, stride, nogroup) */
        event->arguments[3] = ((uint32_t)argument(thread, 3) ? 0 : TASK_UNDEFERRED) |
                              ((uint32_t)argument(thread, 7) ? TASK_NO_GROUP : 0);
        break;
    default:
        break;
    }
}

/* calls.c: what each call orders. A release counts from the call's start, and an acquire from its return. */
#include "analysis/races/detector.h"

#include "arch/arch.h"
#include "model/sync_calls.h"

enum { SERIAL_THREAD = -1, FIRST_OWN_DESCRIPTOR = 3 }; /* The same on every architecture. */

static void await(struct race_thread *thread, struct sync *sync)
{
    sync_drop(thread->awaited);
    thread->awaited = sync ? g_rc_box_acquire(sync) : NULL;
    thread->routine = thread->mutex = 0;
}

uint64_t barrier_arrive(struct race_thread *thread, struct sync *barrier)
{
    thread_release(thread, &barrier->clock);
    if (++barrier->waiting > barrier->parties)
        barrier->parties = 0;
    return barrier->round;
}

/* The first to leave ends the round, so that a slow thread does not learn what a quick one did after it. With
 * more threads than parties, who met whom is not known. */
void barrier_leave(struct race_thread *thread, struct sync *barrier, uint64_t round)
{
    if (round == barrier->round) {
        clock_join(&barrier->second, &barrier->clock);
        barrier->round++;
        barrier->waiting = 0;
    }
    thread_acquire(thread, barrier->parties ? &barrier->second : &barrier->clock);
}

static struct sync *guard_at(struct process *process, uint64_t address)
{
    struct sync *guard = sync_variable(process, address - address % WORD_BYTES, word_bytes(address, 1));
    guard->is_one_way = true;
    return guard;
}

static void begin_on_object(struct race_thread *thread, enum sync_call call, struct sync *sync,
                            const uint64_t *arguments)
{
    switch (call) {
    case SYNC_MUTEX_UNLOCK:
    case SYNC_SEMAPHORE_POST:
        thread_release(thread, &sync->clock);
        break;
    case SYNC_READ_WRITE_UNLOCK:
        /* A lock that was taken unseen may be a writer's. */
        thread_release(thread, sync->waiting ? &sync->second : &sync->clock);
        sync->waiting -= sync->waiting > 0;
        break;
    case SYNC_CONDITION_WAIT:
        thread_release(thread, &sync_object(thread->process, arguments[1])->clock);
        await(thread, sync);
        thread->mutex = arguments[1];
        sync->waiting++;
        break;
    case SYNC_CONDITION_SIGNAL:
        if (sync->waiting)
            thread_release(thread, &sync->clock);
        break;
    case SYNC_BARRIER_INIT:
        sync->parties = (uint32_t)arguments[2];
        break;
    case SYNC_BARRIER_WAIT:
        await(thread, sync);
        thread->round = barrier_arrive(thread, sync);
        break;
    case SYNC_ONCE:
        if (sync->is_done)
            break;
        await(thread, sync);
        thread->routine = arguments[1];
        if (thread->process->is_alone) /* The routine's start may be left out of the scan. */
            sync->holder = thread->number + 1;
        break;
    default:
        break;
    }
}

void calls_begin(struct race_thread *thread, const struct sync_event *event)
{
    struct process *process = thread->process;
    uint64_t call = event->call, object = event->arguments[0];
    sites_set_modelled(process->races, process->races->batch->stack);
    if (call == SYNC_JOIN)
        threads_begin_join(thread, object);
    else if (call == SYNC_GUARD_ACQUIRE)
        guard_at(process, object);
    else if (call == SYNC_GUARD_RELEASE)
        variable_release(thread, guard_at(process, object), thread->turn);
    else if (call >= SYNC_OMP_PARALLEL)
        openmp_begin(thread, event);
    else if (call != SYNC_MUTEX_LOCK)
        begin_on_object(thread, (enum sync_call)call, sync_object(process, object), event->arguments);
}

static void end_wait(struct race_thread *thread, uint64_t mutex, bool was_signalled)
{
    struct sync *condition = thread->mutex ? thread->awaited : NULL;
    thread_acquire(thread, &sync_object(thread->process, mutex)->clock);
    if (condition && was_signalled)
        thread_acquire(thread, &condition->clock);
    if (condition && condition->waiting)
        condition->waiting--;
    await(thread, NULL);
}

/* Other callers can return before the one that ran the routine does. */
static void end_once(struct race_thread *thread, struct sync *once)
{
    await(thread, NULL);
    if (once->is_done) {
        thread_acquire(thread, &once->clock);
    } else if (once->holder == thread->number + 1 || thread->in_gap) {
        variable_release(thread, once, once->since_turn);
        once->is_done = !thread->in_gap;
    }
    if (!once->is_done)
        variable_acquire(thread, once, 0);
}

static void end_on_object(struct race_thread *thread, enum sync_call call, struct sync *sync, int32_t result)
{
    if (call == SYNC_ONCE) {
        end_once(thread, sync);
        return;
    }
    if (call == SYNC_MUTEX_LOCK &&
        result == trace_info(thread->process->races->trace)->arch->owner_died_error)
        thread_acquire_all(thread, false);
    if (call != SYNC_LOCK && (result == 0) == (call == SYNC_OMP_TEST_LOCK))
        return;
    thread_acquire(thread, &sync->clock);
    if (call == SYNC_WRITE_LOCK) {
        thread_acquire(thread, &sync->second);
        sync->waiting = 0;
    }
    sync->waiting += call == SYNC_READ_LOCK;
}

void calls_end(struct race_thread *thread, const struct sync_return_event *event)
{
    uint64_t call = event->call, object = event->arguments[0];
    int32_t result = (int32_t)event->result;
    if (call == SYNC_JOIN) {
        threads_end_join(thread, object, result == 0);
    } else if (call == SYNC_CONDITION_WAIT) {
        end_wait(thread, event->arguments[1], result == 0);
    } else if (call == SYNC_GUARD_ACQUIRE) {
        thread_acquire(thread, &guard_at(thread->process, object)->clock);
    } else if (call == SYNC_BARRIER_WAIT) {
        /* The barrier may be freed by now. */
        if (result == 0 || result == SERIAL_THREAD)
            barrier_leave(thread, thread->awaited ? thread->awaited : sync_object(thread->process, object),
                          thread->round);
        await(thread, NULL);
    } else if (call >= SYNC_OMP_PARALLEL) {
        openmp_end(thread, event);
    } else {
        end_on_object(thread, (enum sync_call)call, sync_object(thread->process, object), result);
    }
}

void calls_enter_code(struct race_thread *thread, uint64_t pc)
{
    /* A cancelled wait takes the mutex again, and goes to the clean-up handlers without returning. */
    if (thread->mutex && sites_pc_owner(thread->process, pc) == OWNER_PROGRAM) {
        end_wait(thread, thread->mutex, false);
    } else if (thread->routine && pc == thread->routine) {
        struct sync *once = thread->awaited;
        if (once->holder && !thread->process->is_alone) /* Its routine threw, or was cancelled. */
            thread_acquire_all(thread, true);
        once->holder = thread->number + 1;
        once->since_turn = thread->stamp_turn;
        await(thread, NULL);
    }
}

/* A trace does not say which descriptors are the two ends of a pipe, so all channels count as one. */
void calls_begin_system(struct race_thread *thread, const struct syscall_event *call)
{
    struct process *process = thread->process;
    unsigned effects = trace_info(process->races->trace)->arch->syscall_effects(call->number);
    void *descriptor = GUINT_TO_POINTER((uint32_t)call->arguments[0]);
    if (effects & SYSCALL_ON_DESCRIPTOR && ((uint32_t)call->arguments[0] < FIRST_OWN_DESCRIPTOR ||
                                            g_hash_table_contains(process->files, descriptor)))
        effects &= ~(SYSCALL_SENDS | SYSCALL_RECEIVES);
    if (effects & SYSCALL_CLOSES)
        g_hash_table_remove(process->files, descriptor);
    thread->system_effects = effects;
    thread->is_in_kernel = true;
    if (effects & SYSCALL_SENDS)
        thread_release(thread, &process->channels->clock);
    else
        thread_tick(thread); /* So that a load of the current epoch is a recent one. */
}

void calls_end_system(struct race_thread *thread, uint64_t result)
{
    unsigned effects = thread->system_effects;
    thread->system_effects = 0;
    thread->is_in_kernel = false;
    if ((int64_t)result < 0)
        return;
    if (effects & SYSCALL_OPENS)
        g_hash_table_add(thread->process->files, GUINT_TO_POINTER((uint32_t)result));
    if (effects & SYSCALL_RECEIVES && (result > 0 || effects & SYSCALL_ON_DESCRIPTOR))
        thread_acquire(thread, &thread->process->channels->clock);
}

/* Atomics that no locked instruction touches: only debug information and the source tell them from plain
 * moves. This file must not name what would make relaxed accesses order: see fences.c. */
#include <stdatomic.h>

#include "cases.h"
#include "moves.h"

static atomic_int flag;
static int bare_flag;
static volatile int polls;

/* So that the reader has seen the flag unset. */
static void let_poll(void)
{
    TIMES (4) nap();
}

THREAD(publish)
{
    let_poll();
    shared = 1;
    atomic_store_explicit(&flag, 1, memory_order_release);
    other = 1; /* write_after_release */
}
THREAD(receive)
{
    while (!atomic_load_explicit(&flag, memory_order_acquire)) usleep(200);
    sink = shared;
}
CLEAN(release_and_acquire) { run_pair(receive, publish); }
THREAD(receive_late)
{
    TIMES (8) nap();
    while (!flag) nap();
    sink = shared;
}
CLEAN(load_by_type_after_the_store) { run_pair(publish, receive_late); }
THREAD(receive_too_much)
{
    while (!atomic_load(&flag)) usleep(200);
    nap();
    sink = other; /* write_after_release */
}
RACY(write_after_release) { run_pair(receive_too_much, publish); }

THREAD(publish_relaxed)
{
    let_poll();
    shared = 1; /* relaxed_orders_nothing */
    atomic_store_explicit(&flag, 1, memory_order_relaxed);
}
THREAD(receive_relaxed)
{
    while (!atomic_load_explicit(&flag, memory_order_relaxed)) usleep(200);
    sink = shared; /* relaxed_orders_nothing */
}
RACY(relaxed_orders_nothing) { run_pair(receive_relaxed, publish_relaxed); }
THREAD(spin_relaxed_then_acquire)
{
    while (!atomic_load_explicit(&flag, memory_order_relaxed)) usleep(200);
    sink = atomic_load_explicit(&flag, memory_order_acquire);
    sink = shared;
}
CLEAN(relaxed_then_acquire) { run_pair(spin_relaxed_then_acquire, publish); }
THREAD(count_relaxed)
{
    TIMES (100)
        atomic_store_explicit(&flag, atomic_load_explicit(&flag, memory_order_relaxed) + 1,
                              memory_order_relaxed);
}
CLEAN(relaxed_counter) { run_many(2, count_relaxed); }

THREAD(publish_by_macro)
{
    let_poll();
    shared = 1;
    PUT(bare_flag, 1);
}
THREAD(receive_by_macro)
{
    while (!TAKE(bare_flag)) usleep(200);
    sink = shared;
}
CLEAN(builtins_in_a_header) { run_pair(receive_by_macro, publish_by_macro); }
THREAD(set_plainly)
{
    let_poll();
    bare_flag = 1; /* plain_store_and_atomic_load */
}
THREAD(poll_atomically)
{
    while (!__atomic_load_n(&bare_flag, __ATOMIC_ACQUIRE)) /* plain_store_and_atomic_load */
        usleep(200);
}
RACY(plain_store_and_atomic_load) { run_pair(poll_atomically, set_plainly); }
THREAD(copy_in_one_statement)
{
    if (id)
        sink = atomic_load(&flag) + polls; /* beside_an_atomic */
    else
        polls = 1, __atomic_store_n(&bare_flag, 1, __ATOMIC_RELEASE); /* beside_an_atomic */
}
RACY(beside_an_atomic) { run_many(2, copy_in_one_statement); }

static struct ring {
    long slots[4];
    atomic_uint head, tail;
} * ring;

THREAD(produce)
{
    TIMES (40) {
        while (turn - ring->tail == 4) usleep(100);
        ring->slots[turn % 4] = turn;
        atomic_store_explicit(&ring->head, turn + 1, memory_order_release);
    }
}
THREAD(consume)
{
    TIMES (40) {
        while (ring->head == (unsigned)turn) usleep(100);
        sink = ring->slots[turn % 4];
        atomic_store_explicit(&ring->tail, turn + 1, memory_order_release);
    }
}
CLEAN(ring_on_the_heap)
{
    ring = calloc(1, sizeof *ring);
    run_pair(produce, consume);
}
THREAD(use_slot)
{
    if (id)
        ring->slots[ring->head] = 1; /* indexed_by_an_atomic */
    else
        sink = ring->slots[ring->head]; /* indexed_by_an_atomic */
}
RACY(indexed_by_an_atomic)
{
    ring = calloc(1, sizeof *ring);
    run_many(2, use_slot);
}

#include "analysis/races/code/access_points.h"

#include <string.h>

#include "analysis/races/code/alike_stacks.h"
#include "arch/disassembler.h"

/* Recursion makes stacks without number. Beyond so many points, the first of stacks that are alike stands for
 * them all. */
enum { EXACT_POINTS = 1 << 17 };
#define ALIKE_STACK (UINT32_C(1) << 31)

struct numbered_code {
    struct code_address address;
    enum owner owner;
    enum scheduler scheduler;
};

struct numbered_frame {
    uint32_t code; /* Of the call, counted from 1; 0 until it is needed. */
    uint8_t owner; /* Of the call, under its own callers. */
    bool is_modelled;
};

struct access_points {
    struct trace *trace;
    struct scan *scan;
    struct library *library;
    GArray *all, *codes, *frames;             /* The frames are by id. */
    struct map64 point_numbers, code_numbers; /* They count from 1. */
    struct alike_stacks *alike;
};

struct access_points *access_points_new(struct trace *trace, struct scan *scan, struct library *library)
{
    struct access_points *points = g_new(struct access_points, 1);
    *points = (struct access_points){trace,
                                     scan,
                                     library,
                                     .all = g_array_new(false, false, sizeof(struct access_point)),
                                     .codes = g_array_new(false, false, sizeof(struct numbered_code)),
                                     .frames = g_array_new(false, true, sizeof(struct numbered_frame)),
                                     .alike = alike_stacks_new()};
    return points;
}

void access_points_free(struct access_points *points)
{
    g_array_unref(points->all);
    g_array_unref(points->codes);
    g_array_unref(points->frames);
    map64_clear(&points->point_numbers);
    map64_clear(&points->code_numbers);
    alike_stacks_free(points->alike);
    g_free(points);
}

const struct access_point *access_points_at(const struct access_points *points, uint32_t number)
{
    return &g_array_index(points->all, struct access_point, number);
}

static struct numbered_code code_at(const struct access_points *points, uint32_t number)
{
    return g_array_index(points->codes, struct numbered_code, number - 1);
}

static uint32_t number_code(struct access_points *points, struct code_address address)
{
    uint64_t *number = map64_at(&points->code_numbers, address.address ^ (uint64_t)address.module << 47);
    if (!*number) {
        struct numbered_code code = {address, library_owner(points->library, address),
                                     library_scheduler(points->library, address)};
        *number = g_array_append_val(points->codes, code)->len;
    }
    return (uint32_t)*number;
}

static uint32_t code_of_pc(struct point_cache *cache, uint64_t pc)
{
    uint64_t *number = map64_at(&cache->codes, pc);
    if (!*number)
        *number = number_code(cache->points, scan_code_address(cache->points->scan, cache->image, pc));
    return (uint32_t)*number;
}

static enum owner owner_under(struct access_points *points, struct numbered_code code,
                              const struct call_frame *stack)
{
    return code.owner == OWNER_PROGRAM && library_runs_for_allocator(points->library, stack) ? OWNER_ALLOCATOR
                                                                                             : code.owner;
}

static struct numbered_frame *frame_of(struct access_points *points, const struct call_frame *call)
{
    if (call->id >= points->frames->len)
        g_array_set_size(points->frames, call->id + 1);
    struct numbered_frame *frame = &g_array_index(points->frames, struct numbered_frame, call->id);
    if (!frame->code) {
        frame->code = number_code(points, call->call);
        frame->owner = owner_under(points, code_at(points, frame->code), call->caller);
    }
    return frame;
}

enum owner point_cache_owner(struct point_cache *cache, uint64_t pc)
{
    return code_at(cache->points, code_of_pc(cache, pc)).owner;
}

enum owner access_points_caller(struct access_points *points, const struct call_frame *frame)
{
    return frame_of(points, frame)->owner;
}

void access_points_set_modelled(struct access_points *points, const struct call_frame *frame)
{
    if (frame)
        frame_of(points, frame)->is_modelled = true;
}

void point_cache_clear(struct point_cache *cache)
{
    map64_clear(&cache->codes);
    memset(cache->recent, 0, sizeof cache->recent);
}

/* Follows an access of the C library out to the program's call. False if the library made it for itself. */
static bool trace_to_program(struct access_points *points, struct access_point *point, bool writes)
{
    struct code_address inner = point->code;
    for (const struct call_frame *call = point->stack; call; inner = call->call, call = call->caller) {
        const struct numbered_frame *frame = frame_of(points, call);
        enum owner caller = frame->owner;
        if (frame->is_modelled || caller > OWNER_LIBC || code_at(points, frame->code).scheduler ||
            library_is_self_contained(points->library, inner)) {
            point->is_private = true;
            return false;
        }
        if (caller == OWNER_PROGRAM) {
            point->place = frame->code;
            point->works_for_caller = library_works_for_caller(points->library, inner);
            return !writes || !library_writes_to_stream(points->library, inner);
        }
    }
    return false;
}

static uint64_t *point_number(struct access_points *points, uint32_t code, const struct call_frame *stack,
                              bool writes)
{
    uint32_t id = !stack                            ? 0
                  : points->all->len < EXACT_POINTS ? stack->id
                                                    : ALIKE_STACK | alike_stacks_number(points->alike, stack);
    return map64_at(&points->point_numbers, (uint64_t)code << 33 | (uint64_t)writes << 32 | id);
}

/* A conditional move loads whether or not its condition holds, so a compiler uses it for a load that the
 * source may not make. */
static bool is_conditional_move(const struct batch *batch, size_t access)
{
    if (batch->accesses.instr[access] < batch->instr)
        return false;
    uint64_t before = batch->accesses.instr[access] - batch->instr;
    const struct run *run = batch->flow.runs;
    while (before >= run->count)
        before -= run++->count;
    unsigned index = run->first + (unsigned)before;
    struct data_step step =
        disassembler_of(arch_of_block(run->block))
            ->data_step(instruction_code(run->block, index), run->block->instructions[index].length, 0, true);
    return step.kind == STEP_COMBINE && !step.changes_flags;
}

static struct access_point new_point(struct access_points *points, uint32_t code_number,
                                     const struct batch *batch, size_t access,
                                     const struct run_history *history)
{
    struct numbered_code code = code_at(points, code_number);
    struct access_point point = {code.address,
                                 batch->stack,
                                 code_number,
                                 batch->accesses.size[access],
                                 .owner = owner_under(points, code, batch->stack),
                                 .writes = batch->accesses.kind[access] == ACCESS_WRITE};
    const struct call_frame *call = NULL;
    enum scheduler scheduler =
        code.scheduler == SCHEDULER_GO_HELPER
            ? library_scheduler_under(points->library, code.address, batch->stack, &call)
            : code.scheduler;
    if (call)
        point.place = frame_of(points, call)->code;
    if (scheduler == SCHEDULER_GO)
        point.owner = OWNER_RUNTIME;
    if (point.owner == OWNER_PROGRAM) {
        point.extent = !point.writes && is_conditional_move(batch, access) ? EXTENT_NONE : EXTENT_ALL;
        return point;
    }
    if (point.owner != OWNER_LIBC || !trace_to_program(points, &point, point.writes))
        point.extent = EXTENT_NONE;
    else if (batch->accesses.kind[access] == ACCESS_READ)
        point.extent = string_read_extent(points->trace, batch, access, history);
    return point;
}

void point_cache_load(struct point_cache *cache, const struct batch *batch, size_t access,
                      const struct run_history *history, struct recent_point *recent)
{
    struct access_points *points = cache->points;
    uint32_t code = code_of_pc(cache, batch->accesses.pc[access]);
    /* Of code that is never checked, the stack does not matter. */
    enum owner owner = code_at(points, code).owner;
    const struct call_frame *stack =
        owner > OWNER_LIBC || code_at(points, code).scheduler == SCHEDULER_GO ? NULL : batch->stack;
    uint64_t *number = point_number(points, code, stack, batch->accesses.kind[access] == ACCESS_WRITE);
    if (!*number) {
        struct access_point point = new_point(points, code, batch, access, history);
        *number = g_array_append_val(points->all, point)->len;
    }
    const struct access_point *point = access_points_at(points, (uint32_t)*number - 1);
    *recent = (struct recent_point){
        0, batch->stack, (uint32_t)*number - 1, point->extent, point->owner, point->is_private};
    if (point->is_private)
        cache->private_module = point->code.module;
}

uint32_t access_points_of_free(struct access_points *points, const struct call_frame *call)
{
    uint32_t code = frame_of(points, call)->code;
    uint64_t *number = point_number(points, code, call->caller, true);
    if (!*number) {
        struct access_point point = {call->call, call->caller, code, .frees = true};
        *number = g_array_append_val(points->all, point)->len;
    }
    return (uint32_t)*number - 1;
}

static uint32_t unless_unchecked(const struct access_points *points, uint64_t number)
{
    return access_points_at(points, (uint32_t)number - 1)->extent == EXTENT_NONE ? NO_POINT
                                                                                 : (uint32_t)number - 1;
}

uint32_t access_points_of_sync(struct access_points *points, const struct call_frame *call, bool writes)
{
    uint32_t code = frame_of(points, call)->code;
    uint64_t *number = point_number(points, code, call->caller, writes);
    if (!*number) {
        const struct call_frame *outer = call; /* C11's functions call those of POSIX. */
        while (outer->caller && outer->depth + 1 >= call->depth &&
               access_points_caller(points, outer) == OWNER_LIBC)
            outer = outer->caller;
        struct access_point point = {call->call, call->caller, frame_of(points, outer)->code,
                                     .owner = OWNER_LIBC, .works_for_caller = outer == call};
        point.extent = access_points_caller(points, outer) == OWNER_PROGRAM ? EXTENT_ALL : EXTENT_NONE;
        *number = g_array_append_val(points->all, point)->len;
    }
    return unless_unchecked(points, *number);
}

/* A wrapper hands the kernel its caller's buffers, at most by way of a more general one. The library's own
 * buffers go to the kernel from deeper down. */
static bool is_in_wrapper(struct access_points *points, const struct access_point *point)
{
    enum { WRAPPER_DEPTH = 2 };
    unsigned depth = 0;
    struct code_address inner = point->code;
    for (const struct call_frame *call = point->stack; call; inner = call->call, call = call->caller) {
        depth += !library_makes_any_system_call(points->library, inner);
        if (depth > WRAPPER_DEPTH || frame_of(points, call)->owner == OWNER_PROGRAM)
            break;
    }
    return depth <= WRAPPER_DEPTH;
}

uint32_t point_cache_of_kernel(struct point_cache *cache, uint64_t pc, const struct call_frame *stack,
                               bool writes)
{
    struct access_points *points = cache->points;
    uint32_t code_number = code_of_pc(cache, pc);
    uint64_t *number = point_number(points, code_number, stack, writes);
    if (!*number) {
        struct numbered_code code = code_at(points, code_number);
        struct access_point point = {code.address, stack, code_number, .owner = code.owner};
        if (code.owner != OWNER_PROGRAM &&
            (code.owner != OWNER_LIBC || !trace_to_program(points, &point, writes)))
            point.extent = EXTENT_NONE;
        point.works_for_caller = is_in_wrapper(points, &point);
        *number = g_array_append_val(points->all, point)->len;
    }
    return unless_unchecked(points, *number);
}

/* access_points.c: numbers code and sites, and settles once for each how its accesses are checked. */
#include "analysis/races/detector.h"

struct code {
    struct code_address address;
    enum owner owner;
};

struct frame {
    uint32_t code; /* Of the call, counted from 1; 0 until it is needed. */
    bool is_modelled;
};

void sites_start(struct races *races)
{
    races->sites = g_array_new(false, false, sizeof(struct race_site));
    races->codes = g_array_new(false, false, sizeof(struct code));
    races->frames = g_array_new(false, true, sizeof(struct frame));
}

void sites_finish(struct races *races)
{
    g_array_unref(races->sites);
    g_array_unref(races->codes);
    g_array_unref(races->frames);
    map64_clear(&races->site_numbers);
    map64_clear(&races->code_numbers);
}

static struct code code_at(const struct races *races, uint32_t number)
{
    return g_array_index(races->codes, struct code, number - 1);
}

static uint32_t number_code(struct races *races, struct code_address address)
{
    uint64_t *number = map64_at(&races->code_numbers, address.address ^ (uint64_t)address.module << 47);
    if (!*number) {
        struct code code = {address, library_owner(races->library, address)};
        *number = g_array_append_val(races->codes, code)->len;
    }
    return (uint32_t)*number;
}

static uint32_t code_of_pc(struct process *process, uint64_t pc)
{
    uint64_t *number = map64_at(&process->codes, pc);
    if (!*number)
        *number = number_code(process->races, scan_code_address(process->races->scan, process->image, pc));
    return (uint32_t)*number;
}

static struct frame *frame_of(struct races *races, const struct call_frame *call)
{
    if (call->id >= races->frames->len)
        g_array_set_size(races->frames, call->id + 1);
    struct frame *frame = &g_array_index(races->frames, struct frame, call->id);
    if (!frame->code)
        frame->code = number_code(races, call->call);
    return frame;
}

enum owner sites_pc_owner(struct process *process, uint64_t pc)
{
    return code_at(process->races, code_of_pc(process, pc)).owner;
}

enum owner sites_caller_owner(struct races *races, const struct call_frame *frame)
{
    return code_at(races, frame_of(races, frame)->code).owner;
}

void sites_set_modelled(struct races *races, const struct call_frame *frame)
{
    if (frame)
        frame_of(races, frame)->is_modelled = true;
}

void sites_forget_code(struct process *process)
{
    map64_clear(&process->codes);
    memset(process->recent, 0, sizeof process->recent);
}

/* Follows an access of the C library out to the program's call. False if the library made it for itself. */
static bool trace_to_program(struct races *races, struct race_site *site, bool writes)
{
    struct code_address inner = site->code;
    for (const struct call_frame *call = site->stack; call; inner = call->call, call = call->caller) {
        const struct frame *frame = frame_of(races, call);
        enum owner caller = code_at(races, frame->code).owner;
        if (frame->is_modelled || caller > OWNER_LIBC || library_keeps_to_itself(races->library, inner))
            return false;
        if (caller == OWNER_PROGRAM) {
            site->place = frame->code;
            site->works_for_caller = library_works_for_caller(races->library, inner);
            return !writes || !library_writes_to_stream(races->library, inner);
        }
    }
    return false;
}

static uint64_t *site_number(struct races *races, uint32_t code, const struct call_frame *stack, bool writes)
{
    return map64_at(&races->site_numbers,
                    (uint64_t)code << 33 | (uint64_t)writes << 32 | (stack ? stack->id : 0));
}

static struct race_site new_site(struct race_thread *thread, uint32_t code_number, size_t access)
{
    struct races *races = thread->process->races;
    const struct batch *batch = races->batch;
    struct code code = code_at(races, code_number);
    struct race_site site = {code.address, batch->stack, code_number, batch->accesses.size[access],
                             .owner = code.owner};
    if (code.owner == OWNER_PROGRAM)
        return site;
    if (code.owner != OWNER_LIBC ||
        !trace_to_program(races, &site, batch->accesses.kind[access] == ACCESS_WRITE))
        site.extent = EXTENT_NONE;
    else if (batch->accesses.kind[access] == ACCESS_READ)
        site.extent = library_read_extent(races->trace, batch, access, &thread->trail);
    return site;
}

void sites_load(struct race_thread *thread, size_t access, struct recent_site *recent)
{
    struct races *races = thread->process->races;
    const struct batch *batch = races->batch;
    uint32_t code = code_of_pc(thread->process, batch->accesses.pc[access]);
    uint64_t *number = site_number(races, code, batch->stack, batch->accesses.kind[access] == ACCESS_WRITE);
    if (!*number) {
        struct race_site site = new_site(thread, code, access);
        *number = g_array_append_val(races->sites, site)->len;
    }
    const struct race_site *site = site_at(races, (uint32_t)*number - 1);
    *recent = (struct recent_site){0, batch->stack, (uint32_t)*number - 1, site->extent, site->owner};
}

uint32_t sites_release(struct races *races, const struct call_frame *call)
{
    uint32_t code = frame_of(races, call)->code;
    uint64_t *number = site_number(races, code, call->caller, true);
    if (!*number) {
        struct race_site site = {call->call, call->caller, code, .frees = true};
        *number = g_array_append_val(races->sites, site)->len;
    }
    return (uint32_t)*number - 1;
}

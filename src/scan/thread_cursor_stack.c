/* thread_cursor_stack.c: brings a chunk's moves and events to bear on its thread's call stack. */
#include "scan/thread_cursor.h"

#include "arch/arch.h"

struct code_address loom_code_address(struct loom *loom, uint32_t image, uint64_t time_ns, uint64_t pc)
{
    struct place place = locator_data(loom->locator, image, time_ns, pc);
    if (!place.module)
        return (struct code_address){NO_MODULE, pc};
    return (struct code_address){(uint32_t)(place.module - trace_info(loom->selection->trace)->modules),
                                 place.offset + (place.symbol ? place.symbol->address : 0)};
}

/* An undated event may seem to precede the loading of the module that it is in. */
static struct code_address locate(struct strand *strand, const struct event *event, uint64_t pc)
{
    struct code_address found = loom_code_address(strand->loom, strand->image, event->time_ns, pc);
    if (found.module != NO_MODULE)
        return found;
    return loom_code_address(strand->loom, strand->image, strand->reading->load->chunk->end_ns, pc);
}

static inline const struct edge *edge_of(const struct reading *reading, uint32_t step)
{
    return &reading->records->edges[reading->records->steps[step]];
}

/* 0 at the end of the chunk, and where an event such as a signal comes between. */
static uint64_t target_of(const struct reading *reading, const struct move *move)
{
    const struct edge *edge = edge_of(reading, move->step);
    if (move->instruction + 1 < edge->instruction_count)
        return instruction_pc(edge->block, move->instruction + 1U);
    bool is_known =
        move->step + 1U < reading->records->step_count &&
        !(reading->has_event && reading->event.instr - reading->first == move->order / MOVE_KINDS);
    return is_known ? edge_of(reading, move->step + 1U)->block->pc : 0;
}

/* The unwinder of exceptions sets rsp to the slot of the last frame that it leaves, and then pops that. */
static bool pops_next(const struct reading *reading, const struct move *move)
{
    const struct block *block = edge_of(reading, move->step)->block;
    return move->instruction + 1 < block->instruction_count &&
           arch_of_block(block)->pops_register(block, move->instruction + 1U);
}

static inline void note_unwinding(struct strand *strand, uint64_t rsp)
{
    if (strand->loom->reports_unwinding && !strand->stack.top->raised)
        strand->unwound_to = MAX(strand->unwound_to, rsp);
}

static void leap(struct strand *strand, const struct move *move, bool is_return)
{
    call_stack_leap(&strand->stack, move->rsp, target_of(strand->reading, move), is_return);
    note_unwinding(strand, move->rsp);
    strand->must_look |= is_return && strand->stack.top->depth == 0;
}

static inline void apply(struct strand *strand, const struct move *move)
{
    struct call_stack *stack = &strand->stack;
    unsigned kind = move->order % MOVE_KINDS;
    if (kind == MOVE_CALL) {
        const struct block *block = edge_of(strand->reading, move->step)->block;
        uint64_t return_pc =
            instruction_pc(block, move->instruction) + block->instructions[move->instruction].length;
        call_stack_call(stack, move->rsp, return_pc, block_code_address(block, return_pc - 1));
    } else if (kind == MOVE_RETURN && call_stack_expects_return(stack, move->rsp)) {
        if (stack->top->kind == NODE_CALL) {
            strand->returned_to = stack->top->resume;
            strand->returned_from = stack->top->call;
        }
        call_stack_return(stack, move->rsp);
        note_unwinding(strand, move->rsp);
    } else if (kind == MOVE_RETURN) {
        leap(strand, move, true);
    } else if (kind == MOVE_JUMP) {
        if (!call_stack_ignores_jump(stack, move->rsp))
            leap(strand, move, false);
        strand->must_look |= stack->top->kind == NODE_STUB && stack->top->slot == move->rsp;
    } else if (kind == MOVE_SWITCH) {
        call_stack_switch(stack, move->rsp + (pops_next(strand->reading, move) ? RETURN_ADDRESS_BYTES : 0));
    } else if (kind == MOVE_PAUSE) {
        strand->rsp = move->rsp;
    } else if (!stack->top->inside) {
        call_stack_mark(stack, kind == MOVE_ENTER ? NODE_ENTRY : NODE_STUB, move->rsp);
    }
}

static inline void advance(struct reading *reading)
{
    if (G_UNLIKELY((++reading->move)->order == UINT32_MAX) && reading->load->has_more_moves) {
        load_more_moves(reading->load);
        reading->move = (const struct move *)reading->load->moves.bytes;
    }
}

void strand_apply_moves(struct strand *strand, uint64_t order)
{
    for (struct reading *reading = strand->reading; reading->move->order < order; advance(reading))
        apply(strand, reading->move);
}

uint64_t strand_move_within(struct strand *strand, uint64_t end, uint32_t end_step)
{
    struct reading *reading = strand->reading;
    bool shows_frames = strand->loom->purpose.request.stacks, inside = strand->stack.top->inside;
    uint64_t unwound_to = strand->unwound_to;
    while (reading->move->order < end * MOVE_KINDS && reading->move->step < end_step) {
        const struct stack_node *top = strand->stack.top;
        uint32_t order = reading->move->order;
        apply(strand, reading->move);
        advance(reading);
        if ((shows_frames && (order % MOVE_KINDS <= MOVE_RETURN || strand->stack.top != top)) ||
            strand->stack.top->inside != inside || strand->must_look || strand->unwound_to != unwound_to)
            return order / MOVE_KINDS;
    }
    return end;
}

void strand_look(struct strand *strand, const struct block *block, unsigned instruction)
{
    const struct stack_node *top = strand->stack.top;
    if (top->inside)
        return;
    if (top->kind == NODE_STUB
            ? !arch_of_block(block)->starts_lazy_binding(block, instruction)
            : functions_cover(strand->loom->selection->functions,
                              block_code_address(block, instruction_pc(block, instruction))))
        call_stack_mark(&strand->stack, NODE_ENTRY, top->slot);
}

static uint64_t pc_of(const struct strand *strand, struct code_address place)
{
    const struct trace_info *info = trace_info(strand->loom->selection->trace);
    for (size_t i = info->mapping_count; i-- > 0;) {
        if (info->mappings[i].image == strand->image && info->mappings[i].module == place.module)
            return place.address + info->mappings[i].bias;
    }
    return place.address;
}

void strand_list_slots(struct strand *strand)
{
    const struct stack_node *node = strand->stack.top;
    struct return_slot *slots = buffer_as_array(&strand->loom->slots, node->depth, sizeof *slots);
    strand->loom->slots.size = node->depth * sizeof *slots;
    for (; node->depth > 0; node = node->below) {
        if (node->kind <= NODE_SIGNAL)
            slots[node->depth - 1] = (struct return_slot){
                node->slot, node->kind == NODE_CALL ? node->resume : pc_of(strand, node->call) + 1};
    }
}

static void restate(struct strand *strand, const struct event *event)
{
    struct call_stack *stack = &strand->stack;
    struct functions *functions = strand->loom->selection->functions;
    call_stack_cut(stack, event->frames.depth);
    for (uint32_t i = 0; i < event_frame_count(event); i++) {
        uint64_t slot = event->frames.pushed[i].slot, return_pc = event->frames.pushed[i].pc;
        struct code_address call = locate(strand, event, return_pc - 1);
        if (functions && !stack->top->inside && functions_cover(functions, call))
            call_stack_mark(stack, NODE_ENTRY, stack->top->slot);
        call_stack_call(stack, slot, return_pc, call);
    }
}

const struct call_frame *strand_take_event(struct strand *strand, const struct event *event,
                                           bool wants_frames)
{
    struct call_stack *stack = &strand->stack;
    if (event->type == EVENT_SIGNAL) {
        strand->is_signalled = event->signal.handler != 0;
        strand->interrupted_pc = event->signal.interrupted_pc;
    } else if (event->type == EVENT_STATE) {
        if (strand->is_signalled)
            call_stack_signal(stack, strand->rsp, event->state.stack_pointer,
                              locate(strand, event, strand->interrupted_pc));
        strand->is_signalled = false;
        strand->rsp = event->state.stack_pointer;
    } else if (event->type == EVENT_SIGNAL_RETURN) {
        call_stack_signal_return(stack);
    } else if (event->type == EVENT_FRAMES && strand->stack_is_stale) {
        restate(strand, event);
    }
    if (!wants_frames)
        return NULL;
    if (event->type != EVENT_ALLOCATE)
        return call_stack_frames(stack);
    uint64_t return_pc = event->allocation.return_pc;
    bool just_returned = !strand->stack_is_stale && return_pc == strand->returned_to;
    return call_stack_frames_with(stack, just_returned ? strand->returned_from
                                                       : locate(strand, event, return_pc - 1));
}

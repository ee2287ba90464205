/* value_flow.h: follows values through one function's machine code, to tell a wrapper of an allocator from
 * code that uses the block. It tries each path, up to a limit. Use one from one thread at a time. */
#ifndef FURROW_SYMBOLS_SUMMARY_VALUE_FLOW_H
#define FURROW_SYMBOLS_SUMMARY_VALUE_FLOW_H

#include "arch/disassembler.h"
#include "model/summary.h"

struct flow_code {
    const struct disassembler *disassembler;
    const uint8_t *bytes;
    uint64_t start, end;
    /* The name of the function at an address, or that a slot of the GOT there holds; or NULL. */
    const char *(*name_at)(uint64_t address, const void *context);
    const void *context;
};

struct value_flow;

/* `code` must outlive it. */
struct value_flow *value_flow_new(const struct flow_code *code);
void value_flow_free(struct value_flow *flow);

/* Follows the function's arguments from its entry to its calls. Without this, calls have no `arguments`. */
void value_flow_follow_arguments(struct value_flow *flow);

/* Takes the result of the call or outward jump at `pc` for a new block, and fills in `returns_result` and
 * `arguments`. Appends to `uses` the uint64_t address of each instruction that fills or stores the block. */
void value_flow_follow_result(struct value_flow *flow, uint64_t pc, struct summary_call *call, GArray *uses);

#endif

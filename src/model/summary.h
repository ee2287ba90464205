/* summary.h: what a trace keeps of a function's code and debug information, so that functions and heap blocks
 * have the same names once the file is gone. Addresses are as in the ELF file. */
#ifndef FURROW_MODEL_SUMMARY_H
#define FURROW_MODEL_SUMMARY_H

#include <stdbool.h>
#include <stdint.h>

#define NO_SCOPE UINT32_MAX

/* The function itself, or a copy of another that is inlined there. */
struct summary_scope {
    const char *name; /* Mangled; NULL if it is not known. */
    const char *file; /* That declares it; NULL if it is not known. */
    uint64_t entry;
    uint32_t caller; /* The earlier scope that it is inlined into, or NO_SCOPE. */
};

struct summary_span {
    uint64_t start, end;
    uint32_t scope; /* The innermost. */
};

enum { SUMMARY_ARGUMENTS = 6 };

/* What an argument of a call is made from. Bit i, below these, stands for the caller's own argument i. */
enum argument_source {
    FROM_ARGUMENTS = (1 << SUMMARY_ARGUMENTS) - 1,
    FROM_SCALING = 1 << SUMMARY_ARGUMENTS,        /* They were multiplied by a constant. */
    FROM_CONSTANT = 1 << (SUMMARY_ARGUMENTS + 1), /* It may be a constant above 1. */
};

/* A call, a jump that leaves the function, or an instruction that takes the address of a function. */
struct summary_call {
    uint64_t address; /* Of its last byte. */
    uint64_t target;  /* 0 if it is indirect. */
    /* Bit i is set if the scope that lies i outside the innermost is declared like an allocator, and neither
     * fills nor stores the call's result. */
    uint32_t passing_scopes;
    bool is_jump, is_reference;
    bool returns_result;                  /* The function does, and neither fills nor stores it. */
    uint8_t arguments[SUMMARY_ARGUMENTS]; /* With `returns_result`: sets of enum argument_source. */
};

/* Of the code that one symbol covers. Spans and calls are sorted, and do not overlap. */
struct function_summary {
    uint64_t start, end;
    bool has_lines, file_has_lines;
    uint32_t scope_count, span_count, call_count;
    struct summary_scope *scopes;
    struct summary_span *spans;
    struct summary_call *calls;
};

/* The summary owns its arrays, but not its strings. */
void function_summary_free(void *pointer);

/* The innermost scope at an address, and the one that a scope is inlined into. NULL if there is none. */
const struct summary_scope *summary_scope_at(const struct function_summary *summary, uint64_t address);
const struct summary_scope *summary_scope_caller(const struct function_summary *summary,
                                                 const struct summary_scope *scope);
/* The call that ends at an address, or NULL. */
const struct summary_call *summary_call_at(const struct function_summary *summary, uint64_t address);

#endif

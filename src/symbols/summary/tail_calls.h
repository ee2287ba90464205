/* tail_calls.h: finds the functions that a call stack lacks because they left by a jump, as an optimised
 * `return malloc(size);` does. Use it from one thread at a time. */
#ifndef FURROW_SYMBOLS_SUMMARY_TAIL_CALLS_H
#define FURROW_SYMBOLS_SUMMARY_TAIL_CALLS_H

#include "symbols/summary/summaries.h"

/* What lay between a call and the function that was next seen running. Names have no "@plt". */
struct tail_chain {
    char *callee; /* What the call names; NULL if that is not known. */
    char *goal;   /* What the last jump names, or the callee; NULL if it is not known. */
    /* Of code_address, innermost first. The first has each jump that may have been taken. The second has one
     * for each function that every such way goes through. */
    GArray *possible, *certain;
};

struct tail_goal {
    bool (*is_reached)(const char *name, const void *context);
    const void *context;
};

struct tail_calls;

/* Both must outlive it. */
struct tail_calls *tail_calls_new(struct trace *trace, struct summaries *summaries);
void tail_calls_free(struct tail_calls *calls);

/* `call` is of a call instruction's last byte. `entry` is where it led; for the address 0, its code
 * has to tell that. The caller frees the chain. */
struct tail_chain *tail_calls_find(struct tail_calls *calls, struct code_address call,
                                   struct code_address entry, struct tail_goal goal);
void tail_chain_free(void *pointer);

#endif

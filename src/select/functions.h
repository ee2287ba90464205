/* functions.h: the code that --function names. Thread safe, but for functions_check. */
#ifndef FURROW_SELECT_FUNCTIONS_H
#define FURROW_SELECT_FUNCTIONS_H

#include "trace/read/trace.h"
#include "trace/replay/plan/access_plan.h"

struct functions;

/* `names` ends with NULL. It and the trace must outlive the result. */
struct functions *functions_new(struct trace *trace, char **names);
void functions_free(struct functions *functions); /* Accepts NULL. */

/* Fails if a name matches no function in the programs of those threads. */
bool functions_check(struct functions *functions, const uint32_t *threads, size_t thread_count,
                     GError **error);

/* Code that a selected ifunc shares with another was entered through neither one's stub. */
void functions_note_unsure_call(struct functions *functions);
/* A warning if other functions have the same code as a selected one; else NULL. It is interned. */
const char *functions_caveat(struct functions *functions);

entry_finder functions_find_entries;

enum code_role {
    CODE_OTHER,
    CODE_HOST, /* Of a function that holds an inlined copy, outside the copy. */
    CODE_INLINED,
    CODE_BODY,
};

enum code_role functions_role(struct functions *functions, struct code_address address);

static inline bool functions_cover(struct functions *functions, struct code_address address)
{
    return functions_role(functions, address) >= CODE_INLINED;
}

#endif

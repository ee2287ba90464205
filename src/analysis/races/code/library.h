/* library.h: tells the C library and the runtimes from the program, and holds the built-in suppressions. Use
 * it from one thread at a time. */
#ifndef FURROW_ANALYSIS_RACES_CODE_LIBRARY_H
#define FURROW_ANALYSIS_RACES_CODE_LIBRARY_H

#include "analysis/races/code/schedulers.h"
#include "scan/scan.h"

/* Whose code it is. */
enum owner {
    OWNER_PROGRAM, /* And every library that is not named here. */
    OWNER_LIBC,
    OWNER_RUNTIME, /* The loader, and the guards of C++ statics. */
    OWNER_OPENMP,
    OWNER_ALLOCATOR, /* Other than the C library's. */
};

struct library;

struct library *library_new(struct trace *trace);
void library_free(struct library *library);

enum owner library_owner(struct library *library, struct code_address address);
/* Whether an allocator has made one of the calls, so that the code above works for it. */
bool library_runs_for_allocator(struct library *library, const struct call_frame *stack);
bool library_is_go(struct library *library, uint32_t module);
enum scheduler library_scheduler(struct library *library, struct code_address address);
/* The scheduler that the code works for: a helper works for its caller. Unless `call` is NULL, *call is then
 * the outermost of the helpers' calls, and otherwise NULL. */
enum scheduler library_scheduler_under(struct library *library, struct code_address address,
                                       const struct call_frame *stack, const struct call_frame **call);
/* NULL if no symbol covers the address. */
const char *library_symbol(struct library *library, struct code_address address);

/* Whether a function of the C library touches only its own state, under locks of its own. */
bool library_is_self_contained(struct library *library, struct code_address address);
/* Whether all that it writes is a stream's, under the stream's lock. */
bool library_writes_to_stream(struct library *library, struct code_address address);
/* Whether the function fills a cache that threads share without a lock, by design. Some of the C++ runtime's
 * do, and the resolvers of ifuncs, which lazy binding runs in any thread. */
bool library_races_by_design(struct library *library, struct code_address address);
bool library_name_races_by_design(const char *mangled); /* Of an inlined function. Accepts NULL. */

/* Whose memory it is. */
enum memory_owner {
    MEMORY_PROGRAM,
    MEMORY_UNSURE,  /* A global of a static program. */
    MEMORY_LIBRARY, /* Or nothing that is known. */
    MEMORY_STREAM,  /* A standard C++ stream, which threads may share, or other data of that library. */
};

/* `object` may be NULL. */
enum memory_owner library_memory(struct library *library, const struct batch *batch,
                                 const struct object *object, uint64_t address);
/* Whether a function of the C library works on its caller's memory only. */
bool library_works_for_caller(struct library *library, struct code_address address);
/* Whether it is `syscall`, or one through which the calls that can be cancelled go. */
bool library_makes_any_system_call(struct library *library, struct code_address address);

#endif

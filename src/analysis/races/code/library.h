/* library.h: tells the C library and the runtimes from the program, and holds the built-in suppressions. Use
 * it from one thread at a time. */
#ifndef FURROW_ANALYSIS_RACES_CODE_LIBRARY_H
#define FURROW_ANALYSIS_RACES_CODE_LIBRARY_H

#include "scan/scan.h"

/* Whose code it is. */
enum owner {
    OWNER_PROGRAM, /* And every library that is not named here. */
    OWNER_LIBC,
    OWNER_RUNTIME, /* The loader, and the guards of C++ statics. */
    OWNER_OPENMP,
};

struct library;

struct library *library_new(struct trace *trace);
void library_free(struct library *library);

enum owner library_owner(struct library *library, struct code_address address);
/* NULL if no symbol covers the address. */
const char *library_symbol(struct library *library, struct code_address address);

/* Whether a function of the C library touches only its own state, under locks of its own. */
bool library_is_self_contained(struct library *library, struct code_address address);
/* Whether all that it writes is a stream's, under the stream's lock. */
bool library_writes_to_stream(struct library *library, struct code_address address);
/* Whether the function fills a cache that threads share without a lock, by design. Some of the C++ runtime's
 * do, and the resolvers of ifuncs, which lazy binding runs in any thread. */
bool library_races_by_design(struct library *library, struct code_address address);

/* Whose memory it is. */
enum memory_owner {
    MEMORY_PROGRAM,
    MEMORY_UNSURE,  /* A global of a static program. */
    MEMORY_LIBRARY, /* Or nothing that is known. */
    MEMORY_STREAM,  /* A standard C++ stream, which threads may share. */
};

/* `object` may be NULL. */
enum memory_owner library_memory(struct library *library, const struct batch *batch,
                                 const struct object *object, uint64_t address);
/* Whether a function of the C library works on its caller's memory only. */
bool library_works_for_caller(struct library *library, struct code_address address);

#endif

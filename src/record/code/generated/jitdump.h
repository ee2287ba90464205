/* jitdump.h: reads a jit-PID.dump, as Linux specifies it in
 * tools/perf/Documentation/jitdump-specification.txt. Its records give the name, lines, code and time of each
 * function, and say when one moves. */
#ifndef FURROW_RECORD_CODE_GENERATED_JITDUMP_H
#define FURROW_RECORD_CODE_GENERATED_JITDUMP_H

#include "record/code/generated/function_table.h"

/* One moment, by the time stamp counter and by CLOCK_MONOTONIC. */
struct clock_pair {
    uint64_t ticks, ns;
};

struct jitdump;

/* A record that is not dated between `start` and the time of reading gets the latter. */
struct jitdump *jitdump_new(struct clock_pair start);
void jitdump_free(struct jitdump *dump);

/* Adds the functions of the records that have become whole. A damaged record is passed over, or ends the
 * file. */
void jitdump_read(struct jitdump *dump, int fd, struct function_table *table, struct clock_pair now);

#endif

/* perf_map.h: reads /tmp/perf-PID.map. Each line is a start and a size in hexadecimal, and then a name. Most
 * runtimes append a line for each new function; the JVM writes the whole file anew when it is asked to. */
#ifndef FURROW_RECORD_CODE_GENERATED_PERF_MAP_H
#define FURROW_RECORD_CODE_GENERATED_PERF_MAP_H

#include <sys/stat.h>

#include "record/code/generated/function_table.h"

enum { PERF_MAP_TAIL_BYTES = 256 };

/* How far the file has been read. All zeros is not at all. */
struct perf_map {
    struct stat status;
    off_t offset;
    char tail[PERF_MAP_TAIL_BYTES]; /* What lies before `offset`, unless the file has been rewritten. */
};

/* Passes over all that the file holds now. */
void perf_map_skip(struct perf_map *map, int fd);
/* Adds the new lines, dated `ticks`. Unless the file `is_whole`, a line without its end waits. */
void perf_map_read(struct perf_map *map, int fd, struct function_table *table, uint64_t ticks, bool is_whole);

#endif

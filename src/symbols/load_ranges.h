/* load_ranges.h: where and when each image had each module loaded. A search takes about the same time however
 * many were loaded. Use it from one thread at a time. */
#ifndef FURROW_SYMBOLS_LOAD_RANGES_H
#define FURROW_SYMBOLS_LOAD_RANGES_H

#include "trace/read/trace.h"

struct load_range {
    uint64_t start, size_bytes;
    uint64_t from_ns, until_ns; /* Both included. */
    uint64_t bias;
    uint32_t image, module;
};

struct load_ranges;

struct load_ranges *load_ranges_new(const struct trace *trace);
void load_ranges_free(struct load_ranges *ranges);

/* These return NULL if there is none, and otherwise what is valid until the next call. Of the ranges that
 * held the address at that time, load_ranges_at gives the one that was loaded last. load_ranges_from gives
 * the first range that held the address at that time or later. */
const struct load_range *load_ranges_at(struct load_ranges *ranges, uint32_t image, uint64_t time_ns,
                                        uint64_t address);
const struct load_range *load_ranges_from(struct load_ranges *ranges, uint32_t image, uint64_t time_ns,
                                          uint64_t address);

#endif

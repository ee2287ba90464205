/* copy.h: what the model of sharing knows of an access, of a thread, and of a thread's copy of a line. */
#ifndef FURROW_ANALYSIS_SHARING_COPY_H
#define FURROW_ANALYSIS_SHARING_COPY_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum { LINE_BYTES = 64 };

/* One access, within one line. */
struct touch {
    uint64_t time_ns, pc;
    uint32_t thread;
    uint8_t offset, size;
    bool writes;
};

/* One thread's dealings with a line. Masks have a bit for each byte. */
struct copy {
    struct touch last;
    uint64_t used;    /* Since another thread last wrote them. */
    uint64_t written; /* Those of them whose value is this thread's. */
    bool exists, valid;
    bool thought_false; /* Its transfer was counted as false sharing, and may yet prove true. */
    bool charged;       /* It has had a transfer since another thread touched the line. */
};

struct life {
    uint64_t start_ns;
    uint32_t creator;
    uint32_t end_order; /* 0 while the thread lives, and 1 for the first that has ended. */
};

struct lives {
    GArray *threads; /* Of struct life. */
    uint32_t ended_count;
};

struct outcome {
    bool moved;
    bool depends;       /* On another thread's use of the same bytes. */
    struct touch rival; /* If either, the last access of the thread that had the line or the bytes. */
};

static inline struct life *life_of(const struct lives *lives, uint32_t thread)
{
    return &g_array_index(lives->threads, struct life, thread);
}

static inline void lives_end(struct lives *lives, uint32_t thread)
{
    life_of(lives, thread)->end_order = ++lives->ended_count;
}

static inline uint64_t byte_mask(unsigned offset, unsigned size)
{
    return UINT64_MAX >> (LINE_BYTES - size) << offset;
}

#endif

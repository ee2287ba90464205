/* tracks.h: turns a scan's batches into tracks of basic blocks. Use it from one thread at a time.
 *
 * A track is unbroken control flow of one thread. It ends with the thread or the window, at a gap, and where
 * --function stops keeping. A signal handler is a track of its own; the one that it interrupted waits, even
 * in the middle of a block, and goes on if the handler returns to it. */
#ifndef FURROW_ANALYSIS_FLOW_TRACKS_H
#define FURROW_ANALYSIS_FLOW_TRACKS_H

#include "analysis/flow/basic_blocks.h"
#include "arch/arch.h"

#define TRACKS_SCAN_REQUEST ((struct scan_request){.flow = true, .events = true, .only_in_function = true})

enum {
    /* A handler that leaves by longjmp never returns. Beyond this many waiting tracks, the oldest ends. */
    TRACKS_MAX_WAITING = 16,
};

struct track {
    uint32_t thread, window;
    bool by_signal; /* It is a handler, or where a handler sent the thread instead of back. */
    void *state;    /* The sink's; NULL at first. */
};

struct track_sink {
    /* The track's next blocks, at least one. Their instructions are numbered from `instr` on, but a block
     * that a signal interrupted or that the track's end cut short comes alone. */
    void (*take)(void *context, struct track *track, const uint32_t *ids, size_t count, uint64_t instr);
    /* Only for a track that has `state`, which this frees. */
    void (*end)(void *context, struct track *track);
    void *context;
    /* If not NULL, it may take a whole batch instead, with `parts` as in basic_blocks_complete, and say so.
     * Then `instr` means nothing. */
    bool (*take_runs)(void *context, struct track *track, GArray *parts, const struct batch *batch);
};

struct tracks;

/* `blocks` is borrowed, and grows. */
struct tracks *tracks_new(const struct arch *arch, struct basic_blocks *blocks,
                          const struct track_sink *sink);
void tracks_add(struct tracks *tracks, const struct batch *batch);
/* Hands over the whole blocks that are being held back to make a batch. */
void tracks_flush(struct tracks *tracks);
/* Ends every track, and frees `tracks`. */
void tracks_finish(struct tracks *tracks);

/* All of the above for a whole selection. */
void tracks_read(struct selection *selection, struct basic_blocks *blocks, const struct track_sink *sink);

#endif

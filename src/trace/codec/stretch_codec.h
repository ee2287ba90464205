/* stretch_codec.h: the list in a chunk's head that says which windows its instructions belong to. Here a
 * stretch's `first_instruction` counts from the chunk's start. */
#ifndef FURROW_TRACE_CODEC_STRETCH_CODEC_H
#define FURROW_TRACE_CODEC_STRETCH_CODEC_H

#include "base/bytes.h"
#include "model/log.h"
#include "model/stretch.h"

/* All zeros is in a gap at the start of a chunk. */
struct stretch_encoder {
    struct buffer list;
    uint64_t listed_end, start; /* Of the last stretch in the list, and of the open one. */
    uint32_t listed_window, window;
    enum phase phase;
};

/* Takes an EVENT_WINDOW that has `instr` instructions before it. PHASE_GAP completes the list. */
void stretch_encode_edge(struct stretch_encoder *encoder, uint64_t instr, uint32_t window, enum phase phase);

/* Replaces `*stretch`, which is all zeros at first, by the next. False at the end of the list, and also if
 * the list is malformed or reaches past the chunk's `instructions`; then it has failed. */
bool stretch_decode(struct cursor *list, uint64_t instructions, struct stretch *stretch);

#endif

/* xsave.c: how much of an xsave area an instruction reaches. block.h states the rule, at OP_XSTATE. */
#include "arch/x86_64/x86_64_private.h"

#include <glib.h>

enum { XSTATE_MIN_BYTES = 576, XSTATE_FIRST_EXTENDED = 2, XSTATE_COMPACTED_BIT = 63, XSTATE_ALIGNMENT = 64 };

uint32_t x86_saved_state_bytes(const struct xstate_layout *layout, uint64_t wanted, uint64_t present)
{
    bool compacted = present >> XSTATE_COMPACTED_BIT;
    uint64_t held = compacted ? present & layout->enabled : layout->enabled;
    uint32_t position = XSTATE_MIN_BYTES, end = XSTATE_MIN_BYTES;
    for (unsigned i = XSTATE_FIRST_EXTENDED; i < XSTATE_COMPACTED_BIT; i++) {
        if (!(held >> i & 1))
            continue;
        if (!compacted)
            position = layout->offset[i];
        else if (layout->aligned >> i & 1)
            position = (position + XSTATE_ALIGNMENT - 1) / XSTATE_ALIGNMENT * XSTATE_ALIGNMENT;
        position += layout->size[i];
        if (wanted >> i & 1)
            end = MAX(end, position);
    }
    return end;
}

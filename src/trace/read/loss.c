/* loss.c: losses come from the end frame, from notes, and from the list of damage. */
#include "trace/read/loss.h"

#include "trace/read/live.h"
#include "trace/read/trace_private.h"

/* A reader that leaves a live trace early has lost nothing by that. */
static bool lacks_its_end(const struct trace *trace)
{
    return !trace_info(trace)->finished && (!trace_is_live(trace) || trace_settled_ns(trace) == UINT64_MAX);
}

bool trace_loss(const struct trace *trace, size_t index, struct loss *loss)
{
    if (lacks_its_end(trace) && index-- == 0) {
        *loss = (struct loss){NOTE_UNFINISHED,
                              "it was cut short or is still being recorded, so its end is missing"};
        return true;
    }
    const GArray *noted = trace->catalog.losses;
    if (index < noted->len) {
        *loss = g_array_index(noted, struct loss, index);
        return true;
    }
    if (index - noted->len >= damage_count(trace->container.damage))
        return false;
    *loss = (struct loss){NOTE_DAMAGED, damage_line(trace->container.damage, index - noted->len)};
    return true;
}

bool trace_is_complete(const struct trace *trace)
{
    return !trace_loss(trace, 0, &(struct loss){0});
}

bool trace_is_excerpt(const struct trace *trace)
{
    const struct trace_info *info = trace_info(trace);
    bool found = info->recording.has_windows;
    for (size_t i = 0; i < info->note_count; i++)
        found |= info->notes[i].kind == NOTE_DROPPED || info->notes[i].kind == NOTE_CUT;
    for (const struct image *image = info->images; image < info->images + info->image_count; image++)
        found |= image->start.origin == ORIGIN_ATTACH || image->end.ending == ENDING_NATIVE;
    return found;
}

void trace_find_damage(const struct trace *trace)
{
    if (!trace_is_live(trace))
        container_check(&trace->container);
}

const char *loss_word(enum note_kind kind)
{
    static const char *const words[NOTE_KINDS] = {[NOTE_UNFINISHED] = "unfinished",
                                                  [NOTE_DAMAGED] = "damaged",
                                                  [NOTE_NATIVE] = "native",
                                                  [NOTE_OVERWRITTEN] = "overwritten",
                                                  [NOTE_WRAPPER] = "wrapper"};
    return words[kind];
}

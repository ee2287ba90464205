#include "objects/image_end.h"

enum { SLACK_NS = 100000000 }; /* Far more than the times of two threads can be out of order. */

bool image_has_ended(const struct trace *trace, uint32_t image, uint64_t now_ns)
{
    const struct trace_info *info = trace_info(trace);
    for (size_t i = info->images[image].thread_count; i-- > 0;) {
        const struct trace_thread *thread = &info->threads[info->images[image].threads[i]];
        uint64_t last_ns = thread->chunk_count ? thread->chunks[thread->chunk_count - 1].end_ns : 0;
        if (!thread->ended || MAX(last_ns, trace_time_ns(trace, thread->end_ticks)) + SLACK_NS > now_ns)
            return false;
    }
    return true;
}

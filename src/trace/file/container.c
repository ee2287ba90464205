#include "trace/file/container.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "trace/file/section.h"

/* The kernel maps about that much around a byte that is read. */
enum { FAULT_BYTES = 64 << 10, RESIDENT_BYTES = 8 << 20 };

/* Otherwise all that has been read would count as the reader's memory. The pages stay in the kernel's cache.
 * Giving them back takes time by the size of the file, so a large one does it less often. */
static void note_read(const struct container *container, size_t size_bytes)
{
    size_t file_bytes = cursor_left(&container->file);
    if (!container->touched_bytes)
        return;
    size_t before_bytes = atomic_fetch_add(container->touched_bytes, MAX(size_bytes, FAULT_BYTES));
    if (before_bytes < MAX(RESIDENT_BYTES, file_bytes / 512))
        return;
    *container->touched_bytes = 0;
    madvise((void *)container->file.at, file_bytes, MADV_DONTNEED);
}

bool container_fetch(const struct container *container, uint64_t offset, enum frame_kind kind,
                     struct frame *frame)
{
    struct cursor file = container->frames ? frame_buffer_get(container->frames, offset) : container->file;
    enum frame_state state = frame_read(&file, container->frames ? 0 : offset, true, frame);
    frame->offset = offset;
    note_read(container, state == FRAME_SOUND ? frame->size_bytes : 0);
    return state == FRAME_SOUND && frame->kind == kind;
}

static bool is_end(const struct frame *frame)
{
    return frame->kind == FRAME_END && cursor_left(&frame->head) == END_HEAD_BYTES;
}

bool container_says_complete(const struct frame *end)
{
    return is_end(end) && end->head.at[sizeof(uint64_t)] == 1;
}

/* Whether the entries cover the file exactly, from its header up to the index. */
static bool entries_fit(struct cursor entries, uint64_t index_offset)
{
    uint64_t offset = FILE_HEADER_BYTES;
    struct frame frame;
    while (offset < index_offset && frame_read_entry(&entries, offset, &frame))
        offset += frame.size_bytes;
    return offset == index_offset && cursor_finished(&entries);
}

static void read_index(struct container *container)
{
    uint64_t size_bytes = cursor_left(&container->file), end_bytes = FRAME_HEADER_BYTES + END_HEAD_BYTES;
    struct frame end, index;
    if (size_bytes < FILE_HEADER_BYTES + end_bytes ||
        !container_fetch(container, size_bytes - end_bytes, FRAME_END, &end) || !is_end(&end))
        return;
    container->complete = container_says_complete(&end);
    uint64_t offset = load_u64(end.head.at);
    if (container_fetch(container, offset, FRAME_INDEX, &index) && offset + index.size_bytes == end.offset) {
        /* An entry is smaller than its frame, which limits what a false index can cost. */
        struct cursor entries =
            section_get(index.body, SECTION_INDEX_ENTRIES, offset, &container->index_storage);
        if (entries_fit(entries, offset)) {
            container->index = entries;
            return;
        }
    }
    damage_add(container->damage, "index", MIN(offset, end.offset), "unusable, so the file was scanned");
}

void container_open(struct container *container, const void *bytes, size_t size_bytes, bool is_mapped)
{
    *container = (struct container){
        .file = cursor_over(bytes, size_bytes), .damage = damage_list_new(), .index = {.failed = true}};
    if (is_mapped && size_bytes > RESIDENT_BYTES)
        container->touched_bytes = g_new0(atomic_size_t, 1);
    read_index(container);
}

void container_open_live(struct container *container)
{
    *container = (struct container){.frames = frame_buffer_new(), .damage = damage_list_new()};
}

void container_close(struct container *container)
{
    frame_buffer_free(container->frames);
    g_free(container->touched_bytes);
    damage_list_free(container->damage);
    buffer_free(&container->index_storage);
}

/* Walks the frames themselves. Returns whether it met an end that says the trace is complete. */
static bool scan(const struct container *container, bool check_bodies, frame_visitor *visit, void *context)
{
    uint64_t size_bytes = cursor_left(&container->file);
    for (uint64_t offset = FILE_HEADER_BYTES, next; offset < size_bytes; offset = next) {
        struct frame frame;
        enum frame_state state = frame_read(&container->file, offset, check_bodies, &frame);
        if (state == FRAME_CUT_SHORT) {
            /* To a reader it may be a frame that is still being written. */
            if (container->complete || check_bodies)
                damage_add(container->damage, "frame", offset,
                           "it runs past the end of the file, which was cut and is incomplete");
            break;
        }
        if (state == FRAME_BAD_HEADER) {
            next = frame_find_next(&container->file, offset);
            damage_add(container->damage, "frame", offset, "%" PRIu64 " bytes are unreadable", next - offset);
            continue;
        }
        next = offset + frame.size_bytes;
        note_read(container, check_bodies ? frame.size_bytes : 0);
        if (check_bodies && frame.kind == FRAME_INDEX && next == size_bytes)
            damage_add(container->damage, "end", next, "it is missing: the file was cut and is incomplete");
        if (state == FRAME_BAD_CONTENTS) {
            damage_add(container->damage, frame_kind_name(frame.kind), offset, "wrong checksum");
        } else if (is_end(&frame)) {
            if (next < size_bytes)
                damage_add(container->damage, "data", next, "it lies past the end of the trace");
            return container_says_complete(&frame);
        } else {
            visit(context, &frame);
        }
    }
    return false;
}

void container_list(struct container *container, frame_visitor *visit, void *context)
{
    if (container->index.failed) {
        container->complete |= scan(container, false, visit, context);
        return;
    }
    struct cursor entries = container->index;
    struct frame frame;
    for (uint64_t offset = FILE_HEADER_BYTES; frame_read_entry(&entries, offset, &frame);
         offset += frame.size_bytes)
        visit(context, &frame);
}

struct comparison {
    const struct container *container;
    struct cursor entries;
    uint64_t offset; /* Of the frame that the next entry describes. */
};

static void compare_with_index(void *context, const struct frame *frame)
{
    struct comparison *comparison = context;
    if (comparison->container->index.failed)
        return;
    struct frame entry = {.head = cursor_over(NULL, 0)};
    while (comparison->offset <= frame->offset && cursor_left(&comparison->entries)) {
        frame_read_entry(&comparison->entries, comparison->offset, &entry);
        comparison->offset += entry.size_bytes;
    }
    if (frame->kind == FRAME_INDEX && frame->offset == comparison->offset)
        return;
    size_t head_bytes = cursor_left(&frame->head);
    if (entry.offset != frame->offset || entry.kind != frame->kind || entry.size_bytes != frame->size_bytes ||
        cursor_left(&entry.head) != head_bytes || memcmp(entry.head.at, frame->head.at, head_bytes) != 0)
        damage_add(comparison->container->damage, frame_kind_name(frame->kind), frame->offset,
                   "the index describes it differently");
}

void container_check(const struct container *container)
{
    struct comparison comparison = {container, container->index, FILE_HEADER_BYTES};
    scan(container, true, compare_with_index, &comparison);
}

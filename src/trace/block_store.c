#include "trace/block_store.h"

#include <stdatomic.h>

#include "trace/block_codec.h"

struct block_frame {
    struct block_span span;
    uint64_t offset;
    bool shapes_tried;
    atomic_bool blocks_tried; /* Once it is set, `blocks` may be read without the lock. */
    struct block *shapes;     /* NULL if damaged. */
    struct block *blocks;     /* NULL if damaged. A block whose shape is lost has no instructions. */
};

struct block_store {
    const struct container *container;
    size_t module_count;
    GArray *frames; /* In order of both blocks and shapes. */
    GMutex lock;
};

static struct block_frame *frame_at(const struct block_store *store, guint index)
{
    return &g_array_index(store->frames, struct block_frame, index);
}

struct block_store *block_store_new(const struct container *container)
{
    struct block_store *store = g_new0(struct block_store, 1);
    store->container = container;
    store->frames = g_array_new(FALSE, FALSE, sizeof(struct block_frame));
    g_mutex_init(&store->lock);
    return store;
}

void block_store_free(struct block_store *store)
{
    for (guint i = 0; i < store->frames->len; i++) {
        g_free(frame_at(store, i)->shapes);
        g_free(frame_at(store, i)->blocks);
    }
    g_array_unref(store->frames);
    g_mutex_clear(&store->lock);
    g_free(store);
}

bool block_store_add(struct block_store *store, const struct frame *frame)
{
    struct cursor head = frame->head;
    struct block_frame added = {.offset = frame->offset};
    if (!block_span_read(&head, &added.span))
        return false;
    if (store->frames->len) {
        const struct block_span *last = &frame_at(store, store->frames->len - 1)->span;
        if (added.span.first_block < last->first_block + last->block_count ||
            added.span.first_shape < last->first_shape + last->shape_count)
            return false;
    }
    g_array_append_val(store->frames, added);
    return true;
}

void block_store_set_module_count(struct block_store *store, size_t module_count)
{
    store->module_count = module_count;
}

/* The frame that holds the block, or the shape, with that number; or NULL. */
static struct block_frame *find_frame(const struct block_store *store, uint32_t number, bool of_shape)
{
    guint low = 0, high = store->frames->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        struct block_frame *frame = frame_at(store, middle);
        uint32_t first = of_shape ? frame->span.first_shape : frame->span.first_block;
        uint32_t count = of_shape ? frame->span.shape_count : frame->span.block_count;
        if (number < first)
            high = middle;
        else if (number - first >= count)
            low = middle + 1;
        else
            return frame;
    }
    return NULL;
}

static void name_damage(const struct block_store *store, const struct block_frame *frame, const char *cause)
{
    damage_add(store->container->damage, frame_kind_name(FRAME_BLOCKS), frame->offset, "%s", cause);
}

static bool fetch_body(const struct block_store *store, const struct block_frame *frame, struct cursor *body)
{
    struct frame stored;
    struct block_span span;
    if (!container_fetch(store->container, frame->offset, FRAME_BLOCKS, &stored)) {
        name_damage(store, frame, "wrong checksum");
        return false;
    }
    if (!block_span_read(&stored.head, &span) || memcmp(&span, &frame->span, sizeof span) != 0) {
        name_damage(store, frame, "the index describes it differently");
        return false;
    }
    *body = stored.body;
    return true;
}

static const struct block *get_shape(const struct block_store *store, uint32_t number)
{
    struct block_frame *frame = find_frame(store, number, true);
    if (!frame)
        return NULL;
    struct cursor body;
    if (!frame->shapes_tried && fetch_body(store, frame, &body)) {
        frame->shapes = shapes_decode(body, &frame->span, store->module_count);
        if (!frame->shapes)
            name_damage(store, frame, "malformed");
    }
    frame->shapes_tried = true;
    return frame->shapes ? &frame->shapes[number - frame->span.first_shape] : NULL;
}

static struct block *place_blocks(const struct block_store *store, const struct block_frame *frame)
{
    struct block_placement placements[FRAME_MAX_BLOCKS];
    struct cursor body;
    if (!fetch_body(store, frame, &body))
        return NULL;
    if (!placements_decode(body, &frame->span, placements)) {
        name_damage(store, frame, "malformed");
        return NULL;
    }
    struct block *blocks = g_new0(struct block, frame->span.block_count);
    for (uint32_t i = 0; i < frame->span.block_count; i++) {
        const struct block *shape = get_shape(store, placements[i].shape);
        if (!shape)
            continue;
        blocks[i] = *shape;
        blocks[i].id = frame->span.first_block + i;
        blocks[i].bias = placements[i].bias;
        blocks[i].pc += placements[i].bias;
    }
    return blocks;
}

const struct block *block_store_get(struct block_store *store, uint32_t id)
{
    struct block_frame *frame = find_frame(store, id, false);
    if (!frame)
        return NULL;
    if (!frame->blocks_tried) {
        g_mutex_lock(&store->lock);
        if (!frame->blocks_tried)
            frame->blocks = place_blocks(store, frame);
        frame->blocks_tried = true;
        g_mutex_unlock(&store->lock);
    }
    const struct block *block = frame->blocks ? &frame->blocks[id - frame->span.first_block] : NULL;
    return block && block->instructions ? block : NULL;
}

void block_store_check(struct block_store *store)
{
    for (guint i = 0; i < store->frames->len; i++)
        block_store_get(store, frame_at(store, i)->span.first_block);
}

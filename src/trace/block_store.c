#include "trace/block_store.h"

#include <stdatomic.h>

#include "trace/block_codec.h"

typedef _Atomic(struct block *) block_slot; /* NULL until the block is asked for. */

struct block_frame {
    struct block_span span;
    uint64_t offset;
    bool tried;
    /* These are NULL until the frame is opened, and after that if it is damaged. */
    struct shape_table *shapes;
    struct block_placement *placements;
    _Atomic(block_slot *) blocks; /* It and its slots may be read without the lock. */
};

struct block_store {
    const struct container *container;
    _Atomic size_t module_count;
    /* In order of both blocks and shapes. Read without the lock, the count first: a list that is full is
     * copied, and stays among `lists`. */
    _Atomic(struct block_frame **) frames;
    _Atomic guint frame_count;
    GPtrArray *lists;
    GMutex lock;
};

static struct block_frame *frame_at(const struct block_store *store, guint index)
{
    return store->frames[index];
}

struct block_store *block_store_new(const struct container *container)
{
    struct block_store *store = g_new0(struct block_store, 1);
    store->container = container;
    store->lists = g_ptr_array_new_with_free_func(g_free);
    g_mutex_init(&store->lock);
    return store;
}

void block_store_free(struct block_store *store)
{
    for (guint i = 0; i < store->frame_count; i++) {
        struct block_frame *frame = frame_at(store, i);
        block_slot *blocks = frame->blocks;
        for (uint32_t k = 0; blocks && k < frame->span.block_count; k++)
            g_free(blocks[k]);
        g_free(blocks);
        g_free(frame->placements);
        shape_table_free(frame->shapes);
        g_free(frame);
    }
    g_ptr_array_unref(store->lists);
    g_mutex_clear(&store->lock);
    g_free(store);
}

static void append_frame(struct block_store *store, struct block_frame *frame)
{
    guint count = store->frame_count;
    if ((count & (count - 1)) == 0) {
        struct block_frame **larger = g_new(struct block_frame *, MAX(2 * count, 1));
        for (guint i = 0; i < count; i++)
            larger[i] = frame_at(store, i);
        g_ptr_array_add(store->lists, (void *)larger);
        store->frames = larger;
    }
    store->frames[count] = frame;
    store->frame_count++;
}

bool block_store_add(struct block_store *store, const struct frame *frame)
{
    struct cursor head = frame->head;
    struct block_frame added = {.offset = frame->offset};
    if (!block_span_read(&head, &added.span))
        return false;
    if (store->frame_count) {
        const struct block_span *last = &frame_at(store, store->frame_count - 1)->span;
        if (added.span.first_block < last->first_block + last->block_count ||
            added.span.first_shape < last->first_shape + last->shape_count)
            return false;
    }
    append_frame(store, g_memdup2(&added, sizeof added));
    return true;
}

void block_store_set_module_count(struct block_store *store, size_t module_count)
{
    store->module_count = module_count;
}

/* The frame that holds the block, or the shape, with that number; or NULL. */
static struct block_frame *find_frame(const struct block_store *store, uint32_t number, bool of_shape)
{
    guint low = 0, high = store->frame_count;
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

/* This and the next two need the lock. False if the frame is damaged. */
static bool open_frame(const struct block_store *store, struct block_frame *frame)
{
    struct cursor body;
    if (!frame->tried && fetch_body(store, frame, &body)) {
        frame->placements = g_new(struct block_placement, frame->span.block_count);
        if (placements_decode(body, &frame->span, frame->placements))
            frame->shapes = shape_table_open(body, &frame->span, store->module_count);
        if (frame->shapes)
            frame->blocks = g_new0(block_slot, frame->span.block_count);
        else
            name_damage(store, frame, "malformed");
    }
    frame->tried = true;
    return frame->shapes != NULL;
}

static const struct block *get_shape(const struct block_store *store, uint32_t number)
{
    struct block_frame *frame = find_frame(store, number, true);
    if (!frame || !open_frame(store, frame))
        return NULL;
    const struct block *shape = shape_table_get(frame->shapes, number - frame->span.first_shape);
    if (!shape)
        name_damage(store, frame, "a block is malformed");
    return shape;
}

static const struct block *place_block(const struct block_store *store, struct block_frame *frame,
                                       uint32_t index)
{
    if (!open_frame(store, frame))
        return NULL;
    const struct block_placement *placement = &frame->placements[index];
    const struct block *shape = get_shape(store, placement->shape);
    block_slot *slot = &frame->blocks[index];
    if (shape && !*slot) {
        struct block *block = g_memdup2(shape, sizeof *shape);
        block->id = frame->span.first_block + index;
        block->bias = placement->bias;
        block->pc += placement->bias;
        *slot = block;
    }
    return *slot;
}

const struct block *block_store_get(struct block_store *store, uint32_t id)
{
    struct block_frame *frame = find_frame(store, id, false);
    if (!frame)
        return NULL;
    uint32_t index = id - frame->span.first_block;
    block_slot *blocks = frame->blocks;
    const struct block *block = blocks ? blocks[index] : NULL;
    if (!block) {
        g_mutex_lock(&store->lock);
        block = place_block(store, frame, index);
        g_mutex_unlock(&store->lock);
    }
    return block;
}

void block_store_check(struct block_store *store)
{
    g_mutex_lock(&store->lock);
    for (guint i = 0; i < store->frame_count; i++) {
        struct block_frame *frame = frame_at(store, i);
        for (uint32_t k = 0; open_frame(store, frame) && k < frame->span.shape_count; k++)
            get_shape(store, frame->span.first_shape + k);
    }
    g_mutex_unlock(&store->lock);
}

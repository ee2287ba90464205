/* owned_blocks.c: heaps and blocks lie in two digital search trees, by the hashes of their addresses. Each
 * heap forms a ring with its blocks. */
#include "guest/runtime/windows/owned_blocks.h"
#include "guest/runtime/core/lock.h"
#include "guest/runtime/core/pool.h"

struct owned_node {
    struct owned_node *children[2], *previous, *next;
    uint64_t address;
};

struct chosen_heaps {
    uint64_t by_default, of_call;
};
THREAD_STATE(chosen_of, chosen_heaps, owned_blocks)

/* These need the lock. */
static struct owned_node *heaps, *blocks;
static struct pool nodes;

static _Atomic bool has_heaps;

/* The link to the node with that address, or to NULL. */
static struct owned_node **link_of(struct owned_node **link, uint64_t address)
{
    for (uint64_t way = address * UINT64_C(0x9e3779b97f4a7c15); *link && (*link)->address != address;
         way <<= 1)
        link = &(*link)->children[way >> 63];
    return link;
}

/* Any leaf below a node can take its place. */
static void remove_node(struct owned_node **link)
{
    struct owned_node *node = *link, **leaf_link = link;
    if (!node)
        return;
    while ((*leaf_link)->children[0] || (*leaf_link)->children[1])
        leaf_link = &(*leaf_link)->children[!(*leaf_link)->children[0]];
    struct owned_node *leaf = *leaf_link;
    *leaf_link = NULL;
    if (leaf != node) {
        leaf->children[0] = node->children[0];
        leaf->children[1] = node->children[1];
        *link = leaf;
    }
    node->previous->next = node->next;
    node->next->previous = node->previous;
    pool_give_back(&nodes, node);
}

/* It joins the ring of `owner`, or starts one. */
static void add_node(struct owned_node **root, uint64_t address, struct owned_node *owner)
{
    struct owned_node *node = pool_take(&nodes, sizeof *node);
    if (!node)
        return;
    *node = (struct owned_node){
        .previous = owner ? owner->previous : node, .next = owner ? owner : node, .address = address};
    node->previous->next = node->next->previous = node;
    *link_of(root, address) = node;
}

static uint64_t take_oldest(uint64_t heap)
{
    const struct owned_node *owner = *link_of(&heaps, heap);
    if (!owner || owner->next == owner)
        return 0;
    uint64_t address = owner->next->address;
    remove_node(link_of(&blocks, address));
    return address;
}

void owned_blocks_end_heap(struct guest_thread *thread, uint64_t heap)
{
    if (chosen_of(thread)->by_default == heap)
        chosen_of(thread)->by_default = 0;
    space_lock(thread);
    while (take_oldest(heap))
        continue;
    remove_node(link_of(&heaps, heap));
    has_heaps = heaps != NULL;
    space_unlock();
}

/* A heap ends with its thread, unseen, and another may get its address. */
bool owned_blocks_have_heaps(void)
{
    return has_heaps;
}

void owned_blocks_add_heap(struct guest_thread *thread, uint64_t heap)
{
    owned_blocks_end_heap(thread, heap);
    space_lock(thread);
    add_node(&heaps, heap, NULL);
    has_heaps = true;
    space_unlock();
}

void owned_blocks_set_default(struct guest_thread *thread, uint64_t heap)
{
    chosen_of(thread)->by_default = heap;
}

void owned_blocks_enter(struct guest_thread *thread, uint64_t heap)
{
    chosen_of(thread)->of_call = heap ? heap : chosen_of(thread)->by_default;
}

void owned_blocks_add(struct guest_thread *thread, uint64_t address)
{
    if (!has_heaps || !chosen_of(thread)->of_call)
        return;
    space_lock(thread);
    remove_node(link_of(&blocks, address));
    struct owned_node *owner = *link_of(&heaps, chosen_of(thread)->of_call);
    if (owner)
        add_node(&blocks, address, owner);
    space_unlock();
}

void owned_blocks_remove(struct guest_thread *thread, uint64_t address)
{
    if (!has_heaps)
        return;
    space_lock(thread);
    remove_node(link_of(&blocks, address));
    space_unlock();
}

uint64_t owned_blocks_take_any(struct guest_thread *thread, uint64_t heap)
{
    space_lock(thread);
    uint64_t address = take_oldest(heap);
    space_unlock();
    return address;
}

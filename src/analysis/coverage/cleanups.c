/* cleanups.c: it is the code that can be reached from a landing pad that catches nothing, and from nowhere
 * else. */
#include "analysis/coverage/cleanups.h"

#include "symbols/landing_pads.h"

struct node {
    uint64_t address;
    struct instruction_outline outline;
    bool is_cleanup, is_normal;
};

struct flow_graph {
    GArray *nodes;
    struct map64 by_address; /* Counted from 1. */
    const struct map64 *pads;
};

static struct node *node_at(const struct flow_graph *graph, uint64_t address)
{
    uint64_t place = map64_get(&graph->by_address, address);
    return place ? &g_array_index(graph->nodes, struct node, place - 1) : NULL;
}

/* A call that does not return may be followed by a pad, or by another part of the function. */
static void mark_from(const struct flow_graph *graph, uint64_t start, bool as_normal)
{
    g_autoptr(GArray) waiting = g_array_new(false, false, sizeof(uint64_t));
    g_array_append_val(waiting, start);
    while (waiting->len > 0) {
        struct node *node = node_at(graph, g_array_index(waiting, uint64_t, waiting->len - 1));
        g_array_set_size(waiting, waiting->len - 1);
        if (!node || node->is_normal || (!as_normal && node->is_cleanup))
            continue;
        *(as_normal ? &node->is_normal : &node->is_cleanup) = true;
        uint64_t next = node->address + node->outline.length;
        if (node->outline.target)
            g_array_append_val(waiting, node->outline.target);
        if (node->outline.falls_through && !map64_get(graph->pads, next))
            g_array_append_val(waiting, next);
    }
}

/* Returns whether the function has a pad that only cleans up. */
static bool read_nodes(struct flow_graph *graph, const struct module_file *file, const GArray *ranges)
{
    bool cleans = false;
    for (guint i = 0; i < ranges->len; i++) {
        const struct span *range = &g_array_index(ranges, struct span, i);
        for (struct code_step step = code_step_before(file, range->start, range->end);
             code_step_next(&step);) {
            g_array_append_vals(graph->nodes,
                                &(struct node){.address = step.address, .outline = step.outline}, 1);
            *map64_at(&graph->by_address, step.address) = graph->nodes->len;
            cleans |= map64_get(graph->pads, step.address) == PAD_CLEANS;
        }
    }
    return cleans;
}

void cleanups_find(const struct module_file *file, const struct map64 *pads, uint64_t entry,
                   const GArray *ranges, struct map64 *cleanups)
{
    g_autoptr(GArray) nodes = g_array_new(false, false, sizeof(struct node));
    struct flow_graph graph = {nodes, .pads = pads};
    guint count = read_nodes(&graph, file, ranges) ? nodes->len : 0;
    const struct node *all = (const struct node *)nodes->data;
    if (count > 0)
        mark_from(&graph, entry, true);
    for (guint i = 0; i < count; i++)
        if (map64_get(pads, all[i].address) == PAD_CLEANS)
            mark_from(&graph, all[i].address, false);
    /* What is left is reached through a jump table, or handles an exception. */
    for (guint i = 0; i < count; i++)
        if (!all[i].is_cleanup && !all[i].outline.is_padding)
            mark_from(&graph, all[i].address, true);
    for (guint i = 0; i < count; i++)
        if (all[i].is_cleanup && !all[i].is_normal)
            *map64_at(cleanups, all[i].address) = true;
    map64_clear(&graph.by_address);
}

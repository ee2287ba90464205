#include "trace/read/summaries.h"

#include "trace/codec/summary_codec.h"
#include "trace/read/summary_store.h"
#include "trace/read/trace_private.h"

struct module_summaries {
    GArray *unread; /* The offsets of frames. */
    struct summary_batch all;
    GTree *by_address;
    GPtrArray *strings;
};

static void free_module(void *pointer)
{
    struct module_summaries *module = pointer;
    g_array_unref(module->unread);
    g_tree_unref(module->by_address);
    g_ptr_array_unref(module->all.functions);
    g_array_unref(module->all.thread_locals);
    g_ptr_array_unref(module->strings);
    g_free(module);
}

GHashTable *summary_store_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_module);
}

static int compare_starts(const void *left, const void *right)
{
    const struct function_summary *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void summary_store_add(GHashTable *store, uint32_t module, uint64_t frame_offset)
{
    struct module_summaries *summaries = g_hash_table_lookup(store, GUINT_TO_POINTER(module));
    if (!summaries) {
        summaries = g_new(struct module_summaries, 1);
        *summaries = (struct module_summaries){
            .unread = g_array_new(false, false, sizeof(uint64_t)),
            .all = {g_ptr_array_new_with_free_func(function_summary_free),
                    g_array_new(false, false, sizeof(struct symbol))},
            .by_address = g_tree_new(compare_starts),
            .strings = g_ptr_array_new_with_free_func(g_free),
        };
        g_hash_table_insert(store, GUINT_TO_POINTER(module), summaries);
    }
    g_array_append_val(summaries->unread, frame_offset);
}

static void read_frame(const struct container *container, uint64_t offset, struct module_summaries *module)
{
    struct frame frame;
    struct buffer strings = {0};
    GPtrArray *functions = module->all.functions;
    guint before = functions->len;
    bool fetched = container_fetch(container, offset, FRAME_SUMMARIES, &frame);
    if (!fetched || !summaries_decode(frame.body, &module->all, &strings))
        damage_add(container->damage, frame_kind_name(FRAME_SUMMARIES), offset, "%s",
                   fetched ? "malformed" : "wrong checksum");
    g_ptr_array_add(module->strings, strings.bytes);
    for (guint i = before; i < functions->len; i++)
        g_tree_insert(module->by_address, functions->pdata[i], functions->pdata[i]);
}

/* NULL if it has no frames. */
static const struct module_summaries *read_module(struct trace *trace, uint32_t id)
{
    struct module_summaries *module = g_hash_table_lookup(trace->catalog.summaries, GUINT_TO_POINTER(id));
    if (!module || module->unread->len == 0)
        return module;
    for (guint i = 0; i < module->unread->len; i++)
        read_frame(&trace->container, g_array_index(module->unread, uint64_t, i), module);
    g_array_set_size(module->unread, 0);
    return module;
}

static int locate(const void *item, const void *key)
{
    const struct function_summary *function = item;
    uint64_t address = *(const uint64_t *)key;
    return address < function->start ? -1 : address >= function->end;
}

const struct function_summary *trace_summary(struct trace *trace, struct code_address address)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const struct module_summaries *module = read_module(trace, address.module);
    return module ? g_tree_search(module->by_address, locate, &address.address) : NULL;
}

bool trace_has_summaries(struct trace *trace, uint32_t module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    return read_module(trace, module) != NULL;
}

bool trace_summaries_have_lines(struct trace *trace, uint32_t id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const struct module_summaries *module = read_module(trace, id);
    return module && module->all.functions->len > 0 &&
           ((const struct function_summary *)module->all.functions->pdata[0])->file_has_lines;
}

GPtrArray *trace_list_summaries(struct trace *trace, uint32_t module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const struct module_summaries *summaries = read_module(trace, module);
    GPtrArray *list = g_ptr_array_new();
    for (guint i = 0; summaries && i < summaries->all.functions->len; i++)
        g_ptr_array_add(list, summaries->all.functions->pdata[i]);
    return list;
}

GArray *trace_list_thread_locals(struct trace *trace, uint32_t module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&trace->lock);
    const struct module_summaries *summaries = read_module(trace, module);
    GArray *list = g_array_new(false, false, sizeof(struct symbol));
    return summaries ? g_array_append_vals(list, summaries->all.thread_locals->data,
                                           summaries->all.thread_locals->len)
                     : list;
}

#include "objects/modules.h"

#include <string.h>

static const char loader_name[] = "(loader)";

static const struct mapping *mapping_at(const struct loads *loads, const GList *link)
{
    return &trace_info(loads->trace)->mappings[GPOINTER_TO_SIZE(link->data)];
}

static struct object whole_module(struct loads *loads, const struct mapping *mapping)
{
    const struct module *module = &trace_info(loads->trace)->modules[mapping->module];
    uint64_t start = round_down_to_page(module->start + mapping->bias);
    return (struct object){start, page_end(module->end + mapping->bias) - start,
                           origins_module(loads->origins, mapping->module), NULL, NO_THREAD};
}

static bool is_loaded(const struct object_space *space, const struct object *module)
{
    const struct object *found = object_space_find(space, LAYER_MODULES, module->address, NULL).object;
    return found && found->origin == module->origin && found->address == module->address;
}

static void load(struct loads *loads, struct object_space *space, const struct mapping *mapping)
{
    struct object module = whole_module(loads, mapping);
    if (is_loaded(space, &module))
        return;
    object_space_erase(space, LAYER_BIT(LAYER_GLOBALS), module.address, object_end(&module));
    object_space_put(space, LAYER_MODULES, false, module.address, object_end(&module), &module);
    const GArray *globals = origins_globals(loads->origins, mapping->module);
    for (guint i = 0; i < globals->len; i++) {
        const struct global *global = &g_array_index(globals, struct global, i);
        struct object object = {global->address + mapping->bias, global->size, global->verdict.origin, NULL,
                                NO_THREAD};
        object_space_put(space, LAYER_GLOBALS, global->verdict.watched, object.address, object_end(&object),
                         &object);
    }
}

static void unload(struct object_space *space, struct object module)
{
    object_space_erase(space,
                       LAYER_BIT(LAYER_MARKS) | LAYER_BIT(LAYER_ARGUMENTS) | LAYER_BIT(LAYER_GLOBALS) |
                           LAYER_BIT(LAYER_MODULES) | LAYER_BIT(LAYER_MAPPED),
                       module.address, object_end(&module));
}

/* The kernel maps a program before it starts. The loader first maps the whole of a library at once. */
static bool has_its_memory(struct loads *loads, const struct object_space *space,
                           const struct mapping *mapping)
{
    const struct trace_info *info = trace_info(loads->trace);

    if (info->images[mapping->image].start.origin == ORIGIN_ATTACH || mapping->module == loads->program)
        return true;
    struct object module = whole_module(loads, mapping);
    const struct object *mapped = object_space_find(space, LAYER_MAPPED, module.address, NULL).object;
    return mapped && strcmp(mapped->origin->name, loader_name) == 0 && mapped->address == module.address &&
           page_end(mapped->size) == module.size;
}

void loads_expect(struct loads *loads, size_t mapping)
{
    const struct trace_info *info = trace_info(loads->trace);
    uint32_t module = info->mappings[mapping].module;
    if (strcmp(info->images[info->mappings[mapping].image].start.exe, info->modules[module].path) == 0)
        loads->program = module;
    g_queue_push_tail(&loads->pending, GSIZE_TO_POINTER(mapping));
    loads->due_ns = 0;
}

void loads_settle(struct loads *loads, struct object_space *space, uint64_t now_ns)
{
    for (loads->due_ns = UINT64_MAX; loads->pending.head; g_queue_pop_head(&loads->pending)) {
        const struct mapping *mapping = mapping_at(loads, loads->pending.head);
        uint64_t time_ns = trace_time_ns(loads->trace, mapping->ticks);
        if (time_ns > now_ns) {
            loads->due_ns = time_ns;
            break;
        }
        struct object module = whole_module(loads, mapping);
        if (mapping->loaded)
            load(loads, space, mapping);
        else if (is_loaded(space, &module))
            unload(space, module);
    }
    /* What follows an unload may be meant for the same addresses. */
    for (const GList *link = loads->pending.head; link && mapping_at(loads, link)->loaded;
         link = link->next) {
        if (has_its_memory(loads, space, mapping_at(loads, link)))
            load(loads, space, mapping_at(loads, link));
    }
}

bool loads_map(struct loads *loads, struct object_space *space, uint64_t pc, struct object mapped)
{
    const struct object *caller = object_space_find(space, LAYER_MODULES, pc, NULL).object;
    if (!caller || !g_str_has_prefix(caller->origin->name, "(ld-"))
        return false;
    mapped.origin = origins_named(loads->origins, OBJECT_GLOBAL, loader_name);
    object_space_put(space, LAYER_MAPPED, false, mapped.address, object_end(&mapped), &mapped);
    loads->due_ns = 0;
    return true;
}

/* Undated events can lag behind the mappings' times, which must then not bring the module back. */
static void skip_past_unload(struct loads *loads, struct object_space *space, const struct object *module)
{
    const GList *link = loads->pending.head;
    while (link && mapping_at(loads, link)->loaded)
        link = link->next;
    if (link && whole_module(loads, mapping_at(loads, link)).address == module->address)
        loads_settle(loads, space, trace_time_ns(loads->trace, mapping_at(loads, link)->ticks));
}

void loads_unmap(struct loads *loads, struct object_space *space, uint64_t start, uint64_t end)
{
    const struct object *found = object_space_find(space, LAYER_MODULES, start, NULL).object;
    if (!found || found->address != start || object_end(found) > end)
        return;
    struct object module = *found;
    unload(space, module);
    skip_past_unload(loads, space, &module);
}

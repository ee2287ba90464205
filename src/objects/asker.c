#include "objects/asker.h"

#include "objects/runtime_code.h"
#include "symbols/elf/names.h"

/* A walk outwards from the allocator. */
struct asker_walk {
    const GPtrArray *wrappers;
    struct asker asker;      /* The latest function that is not the runtime's. */
    bool is_returned;        /* The latest function returns the block. */
    unsigned size_arguments; /* Those of the latest real function that give the size; 0 if none does. */
};

static bool is_named_wrapper(const struct asker_walk *walk, const char *mangled, unsigned dialect)
{
    for (guint i = 0; mangled && i < walk->wrappers->len; i++)
        if (name_pattern_fit(walk->wrappers->pdata[i], mangled, dialect) != FIT_NONE)
            return true;
    return mangled && runtime_name_is_copier(mangled);
}

/* The caller's own arguments that give the size. There are none if it supplies the size of an element: then
 * it knows what the block is for. */
static unsigned sources_of_size(const struct summary_call *call, unsigned size_arguments)
{
    unsigned found = 0;
    for (unsigned i = 0; call && call->returns_result && i < SUMMARY_ARGUMENTS; i++) {
        unsigned sources = size_arguments >> i & 1 ? call->arguments[i] : 0;
        if (sources & FROM_SCALING || sources == FROM_CONSTANT)
            return 0;
        found |= sources & FROM_ARGUMENTS;
    }
    return found;
}

static bool looks_through_inlined(struct asker_walk *walk, const struct site_function *function)
{
    if (function->is_runtime)
        walk->is_returned &= runtime_size_arguments(function->mangled) != 0;
    return function->is_runtime || (walk->is_returned && function->passes_result);
}

static bool looks_through_real(struct asker_walk *walk, const struct call_site *site,
                               const struct site_function *function)
{
    unsigned known =
        function->is_runtime && function->mangled ? runtime_size_arguments(function->mangled) : 0;
    unsigned derived = walk->is_returned ? sources_of_size(site->call, walk->size_arguments) : 0;
    walk->size_arguments = known ? known : derived;
    /* Only its declaration can tell an inlined wrapper, so that counts here too: names must not depend on
     * what the compiler has inlined or cloned. */
    bool is_declared = walk->is_returned && function->passes_result && site->call->returns_result;
    walk->is_returned = walk->size_arguments || is_declared;
    return function->is_runtime || walk->is_returned;
}

/* Returns whether one of the site's functions is the asker. */
static bool visit_site(struct asker_walk *walk, const struct call_frame *frame, const struct call_site *site)
{
    for (unsigned i = 0; i < site->function_count; i++) {
        const struct site_function *function = &site->functions[i];
        bool is_real = i + 1 == site->function_count;
        if (!function->is_runtime)
            walk->asker = (struct asker){frame, site, function};
        if (is_real ? looks_through_real(walk, site, function) : looks_through_inlined(walk, function))
            continue;
        if (!is_named_wrapper(walk, function->mangled, site->dialect))
            return true;
        walk->is_returned = true;
        if (is_real)
            walk->size_arguments = 1;
    }
    return false;
}

struct asker asker_find(struct call_sites *sites, const GPtrArray *wrappers, enum allocator allocator,
                        const struct call_frame *stack)
{
    struct asker_walk walk = {wrappers, .is_returned = true,
                              .size_arguments = allocator_size_arguments(allocator)};
    bool is_in_runtime = true;
    for (const struct call_frame *frame = stack, *next = NULL; frame; next = frame, frame = frame->caller) {
        const struct tail_chain *chain = call_sites_chain(sites, frame, next);
        unsigned arguments = is_in_runtime && chain->goal ? runtime_size_arguments(chain->goal) : 0;
        walk.size_arguments = arguments ? arguments : walk.size_arguments;
        walk.is_returned |= arguments != 0;
        for (guint i = 0; i < chain->certain->len; i++)
            if (visit_site(&walk, frame,
                           call_sites_find(sites, g_array_index(chain->certain, struct code_address, i))))
                return walk.asker;
        const struct call_site *site = call_sites_find(sites, frame->call);
        if (visit_site(&walk, frame, site))
            break;
        is_in_runtime = site->functions[site->function_count - 1].is_runtime;
    }
    return walk.asker;
}

#include "objects/origins.h"

#include <stdio.h>
#include <string.h>

#include "base/map64.h"
#include "symbols/elf/thread_locals.h"
#include "symbols/tail_calls.h"

enum { MAX_SCOPES = 64 };

/* What is known of one call instruction, or of several that nest. */
struct call_verdict {
    struct origin *origin; /* NULL in the runtime. */
    bool watched;
};

struct stack_verdict {
    struct call_verdict frames;
    struct call_verdict allocation; /* With the allocator on top. It has an origin once it is known. */
    bool is_known;
};

struct origins {
    struct trace *trace;
    struct locator *locator;
    struct sources *sources;
    GArray *watches;
    bool watches_lines;
    bool watched_allocators[ALLOCATORS], judged_allocators[ALLOCATORS];

    GPtrArray *all;
    GStringChunk *names;
    GHashTable *by_name[OBJECT_HEAP + 1];
    GHashTable *globals, *thread_locals; /* By module. */
    GArray *sites;                       /* Of site_verdict. */

    GArray *calls;                         /* Of code_address: all that were judged. */
    GArray *verdicts;                      /* Of call_verdict. */
    struct map64 call_places, link_places; /* One more than the index there. */
    GArray *stack_verdicts;                /* By the frame's id. */
    GPtrArray *unjudged;                   /* Scratch: frames. */
};

/* The symbol that `heap:FUNCTION` is matched against for each; allocator_word names only the kind. */
static const char *const allocator_symbols[ALLOCATORS] = {
    [ALLOCATOR_MALLOC] = "malloc",   [ALLOCATOR_CALLOC] = "calloc",
    [ALLOCATOR_REALLOC] = "realloc", [ALLOCATOR_ALIGNED] = "aligned_alloc",
    [ALLOCATOR_NEW] = "_Znwm",       [ALLOCATOR_MMAP] = "mmap",
    [ALLOCATOR_STACK] = "mmap",
};

/* The starts of the names of what allocates on behalf of its caller: C++ templates and static links put such
 * functions into the program itself. */
static const char *const runtime_modules[] = {
    "libc.so", "libc-2", "ld-",         "libstdc++",   "libc++",      "libgcc_s", "libpthread",
    "libdl",   "libm.",  "libjemalloc", "libtcmalloc", "libmimalloc", NULL,
};
static const char *const runtime_functions[] = {
    "__",    "_IO_",  "pthread_", "_dl_",          "_Znw",      "_Zna",     "_ZSt",    "_ZNSt", "_ZNKSt",
    "_ZNSa", "_ZNSs", "_ZNSb",    "_ZN9__gnu_cxx", "_ZN5alloc", "_ZN4core", "_ZN3std", NULL,
};
static const char *const runtime_names[] = {
    "malloc",   "calloc",    "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
    "valloc",   "pvalloc",   "mmap",    "mmap64",       "mremap",   "strdup",         "strndup",
    "asprintf", "vasprintf", "getline", "getdelim",     NULL,
};

static bool has_any_prefix(const char *text, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}

static const char *module_name(const struct origins *origins, uint32_t module)
{
    const struct trace_info *info = trace_info(origins->trace);
    const char *path = module < info->module_count ? info->modules[module].path : "generated";
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

struct origins *origins_new(struct trace *trace, GArray *watches)
{
    struct origins *origins = g_new(struct origins, 1);
    *origins = (struct origins){
        .trace = trace,
        .locator = locator_new(trace),
        .sources = sources_new(trace),
        .watches = watches,
        .all = g_ptr_array_new_with_free_func(g_free),
        .names = g_string_chunk_new(BUFSIZ),
        .globals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .thread_locals = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
        .sites = g_array_new(false, true, sizeof(struct site_verdict)),
        .calls = g_array_new(false, false, sizeof(struct code_address)),
        .verdicts = g_array_new(false, false, sizeof(struct call_verdict)),
        .stack_verdicts = g_array_new(false, true, sizeof(struct stack_verdict)),
        .unjudged = g_ptr_array_new(),
    };
    for (size_t kind = 0; kind < G_N_ELEMENTS(origins->by_name); kind++)
        origins->by_name[kind] = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < watches->len; i++)
        origins->watches_lines |= g_array_index(watches, struct watch, i).form == WATCH_HEAP_LINE;
    return origins;
}

void origins_free(struct origins *origins)
{
    locator_free(origins->locator);
    sources_free(origins->sources);
    g_ptr_array_unref(origins->all);
    g_string_chunk_free(origins->names);
    for (size_t kind = 0; kind < G_N_ELEMENTS(origins->by_name); kind++)
        g_hash_table_destroy(origins->by_name[kind]);
    g_hash_table_destroy(origins->globals);
    g_hash_table_destroy(origins->thread_locals);
    for (guint i = 0; i < origins->sites->len; i++)
        g_clear_pointer(&g_array_index(origins->sites, struct site_verdict, i).watches, g_ptr_array_unref);
    g_array_unref(origins->sites);
    map64_clear(&origins->link_places);
    g_array_unref(origins->calls);
    g_array_unref(origins->verdicts);
    map64_clear(&origins->call_places);
    g_array_unref(origins->stack_verdicts);
    g_ptr_array_unref(origins->unjudged);
    g_free(origins);
}

static struct origin *intern(struct origins *origins, enum object_kind kind, const char *name)
{
    struct origin *origin = g_hash_table_lookup(origins->by_name[kind], name);
    if (origin)
        return origin;
    char *kept_name = g_string_chunk_insert(origins->names, name);
    origin = g_new(struct origin, 1);
    *origin = (struct origin){.id = origins->all->len, .kind = kind, .name = kept_name};
    g_ptr_array_add(origins->all, origin);
    g_hash_table_insert(origins->by_name[kind], kept_name, origin);
    return origin;
}

const struct origin *origins_named(struct origins *origins, enum object_kind kind, const char *name)
{
    return intern(origins, kind, name);
}

const struct origin *origins_module(struct origins *origins, uint32_t module)
{
    g_autofree char *name = g_strdup_printf("(%s)", module_name(origins, module));
    return intern(origins, OBJECT_GLOBAL, name);
}

/* Without what the compiler adds to a static or a clone: counter.3, f.isra.0. */
static char *source_name(const char *mangled)
{
    const char *dot = mangled[0] && !strchr(mangled, '/') ? strchr(mangled + 1, '.') : NULL;
    bool has_suffix = dot && (g_ascii_isdigit(mangled[strlen(mangled) - 1]) || strcmp(dot, ".cold") == 0);
    g_autofree char *stem = g_strndup(mangled, has_suffix ? (size_t)(dot - mangled) : strlen(mangled));
    return symbol_demangle(&(struct symbol){.name = stem});
}

static bool match_name(struct origins *origins, enum watch_form form, const char *mangled)
{
    bool watched = false;
    for (guint i = 0; mangled && i < origins->watches->len; i++) {
        struct watch *watch = &g_array_index(origins->watches, struct watch, i);
        if (watch->form == form && name_pattern_matches(watch->pattern, mangled))
            watched = watch->has_matched = true;
    }
    return watched;
}

static bool match_line(struct origins *origins, struct source_line place)
{
    bool watched = false;
    for (guint i = 0; place.file && i < origins->watches->len; i++) {
        struct watch *watch = &g_array_index(origins->watches, struct watch, i);
        if (watch->form == WATCH_HEAP_LINE && watch->line == place.line &&
            watch_matches_file(watch, place.file))
            watched = watch->has_matched = true;
    }
    return watched;
}

static GArray *judge_globals(struct origins *origins, const struct symbol *symbols, size_t count)
{
    GArray *globals = g_array_new(false, false, sizeof(struct global));
    g_autoptr(GArray) watched = g_array_new(false, false, sizeof(struct global));
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = &symbols[i];
        if (symbol->is_function)
            continue;
        bool is_watched = match_name(origins, WATCH_GLOBAL, symbol->name);
        GArray *list = is_watched ? watched : globals;
        const struct global *last = list->len ? &g_array_index(list, struct global, list->len - 1) : NULL;
        if (last && last->address == symbol->address && last->size >= symbol->size)
            continue; /* The best alias comes first. */
        g_autofree char *name = source_name(symbol->name);
        struct global global = {
            symbol->address, symbol->size, {intern(origins, OBJECT_GLOBAL, name), is_watched}};
        g_array_append_val(list, global);
    }
    return g_array_append_vals(globals, watched->data, watched->len);
}

const GArray *origins_globals(struct origins *origins, uint32_t module)
{
    GArray *globals = g_hash_table_lookup(origins->globals, GUINT_TO_POINTER(module));
    if (!globals) {
        size_t count = 0;
        const struct symbol *symbols = trace_symbols(origins->trace, module, &count);
        globals = judge_globals(origins, symbols, count);
        g_hash_table_insert(origins->globals, GUINT_TO_POINTER(module), globals);
    }
    return globals;
}

const GArray *origins_thread_locals(struct origins *origins, uint32_t module)
{
    GArray *locals = g_hash_table_lookup(origins->thread_locals, GUINT_TO_POINTER(module));
    if (!locals) {
        g_autoptr(GArray) symbols =
            thread_locals_read(&trace_info(origins->trace)->modules[module], origins->names);
        locals = judge_globals(origins, (const struct symbol *)symbols->data, symbols->len);
        g_hash_table_insert(origins->thread_locals, GUINT_TO_POINTER(module), locals);
    }
    return locals;
}

static bool is_runtime_module(const struct origins *origins, uint32_t module)
{
    return has_any_prefix(module_name(origins, module), runtime_modules);
}

static bool is_runtime_function(const char *mangled)
{
    return has_any_prefix(mangled, runtime_functions) || g_strv_contains(runtime_names, mangled);
}

static struct origin *heap_origin(struct origins *origins, const char *mangled, uint32_t module)
{
    g_autofree char *function = mangled ? source_name(mangled) : NULL;
    g_autofree char *name =
        g_strconcat("heap:", function ? function : origins_module(origins, module)->name, NULL);
    return intern(origins, OBJECT_HEAP, name);
}

static struct call_verdict judge_call(struct origins *origins, struct code_address call)
{
    const struct symbol *symbol = locator_address(origins->locator, call).symbol;
    bool in_runtime = is_runtime_module(origins, call.module);
    struct source_scope scopes[MAX_SCOPES];
    size_t count = call.module == NO_MODULE || (in_runtime && !origins->watches_lines)
                       ? 0
                       : sources_scopes(origins->sources, call, scopes, MAX_SCOPES);

    struct call_verdict verdict = {.watched =
                                       symbol && match_name(origins, WATCH_HEAP_FUNCTION, symbol->name)};
    for (size_t i = 0; i < count; i++) {
        const char *function = scopes[i].function, *file = scopes[i].place.file;
        verdict.watched |= match_name(origins, WATCH_HEAP_FUNCTION, function);
        verdict.watched |= match_line(origins, scopes[i].place);
        bool is_inlined = i + 1 < count;
        if (!verdict.origin && is_inlined && !in_runtime && function && !is_runtime_function(function) &&
            !(file && g_str_has_prefix(file, "/usr/include/")))
            verdict.origin = heap_origin(origins, function, call.module);
    }
    if (verdict.origin || in_runtime || (symbol && is_runtime_function(symbol->name)))
        return verdict;
    /* Where the rest of a program has lines, code without them was linked in from a library. */
    if (count > 0 || call.module == NO_MODULE || !sources_have_lines(origins->sources, call.module, NULL))
        verdict.origin = heap_origin(origins, symbol ? symbol->name : NULL, call.module);
    return verdict;
}

static uint64_t call_key(struct code_address call)
{
    return call.address ^ (uint64_t)call.module << 47;
}

static struct call_verdict call_verdict(struct origins *origins, struct code_address call)
{
    uint64_t *place = map64_at(&origins->call_places, call_key(call));
    if (*place == 0) {
        struct call_verdict verdict = judge_call(origins, call);
        g_array_append_val(origins->calls, call);
        *place = g_array_append_val(origins->verdicts, verdict)->len;
    }
    return g_array_index(origins->verdicts, struct call_verdict, *place - 1);
}

static struct call_verdict nest(struct call_verdict outer, struct call_verdict inner)
{
    return (struct call_verdict){inner.origin ? inner.origin : outer.origin, outer.watched || inner.watched};
}

static char *without_plt(const struct symbol *function)
{
    return g_strndup(function->name, strcspn(function->name, "@"));
}

/* `inner` is the function that was seen running, or NULL for any of the runtime's. */
static bool is_next_function(const struct symbol *function, const void *inner)
{
    g_autofree char *name = without_plt(function);
    if (inner)
        return strcmp(name, ((const struct symbol *)inner)->name) == 0;
    return g_strv_contains(runtime_names, name) || g_str_has_prefix(name, "_Zn");
}

/* What came between a call and the next call on the stack, or the allocator if that is NULL. */
static struct call_verdict judge_link(struct origins *origins, struct code_address call,
                                      const struct call_frame *next)
{
    struct call_verdict verdict = {0};
    if (is_runtime_module(origins, call.module))
        return verdict;
    g_autoptr(GArray) jumps = g_array_new(false, false, sizeof(struct code_address));
    struct tail_search search = {origins->locator, origins->sources, is_next_function, NULL, jumps};
    if (next && call_verdict(origins, next->call).origin)
        search.context = locator_address(origins->locator, next->call).symbol;
    const struct symbol *callee = tail_calls_find(&search, call);
    g_autofree char *callee_name = callee ? without_plt(callee) : NULL;
    verdict.watched = match_name(origins, WATCH_HEAP_FUNCTION, callee_name);
    for (guint i = jumps->len; i-- > 0;)
        verdict = nest(verdict, call_verdict(origins, g_array_index(jumps, struct code_address, i)));
    return verdict;
}

static struct call_verdict link_verdict(struct origins *origins, struct code_address call,
                                        const struct call_frame *next)
{
    uint64_t key = call_key(call) * UINT64_C(0x9e3779b97f4a7c15) ^ (next ? call_key(next->call) : 0);
    uint64_t *place = map64_at(&origins->link_places, key);
    if (*place == 0) {
        struct call_verdict verdict = judge_link(origins, call, next);
        *place = g_array_append_val(origins->verdicts, verdict)->len;
    }
    return g_array_index(origins->verdicts, struct call_verdict, *place - 1);
}

static struct stack_verdict *verdict_place(struct origins *origins, const struct call_frame *frame)
{
    if (frame->id >= origins->stack_verdicts->len)
        g_array_set_size(origins->stack_verdicts, frame->id + 1);
    return &g_array_index(origins->stack_verdicts, struct stack_verdict, frame->id);
}

/* Works inwards from the innermost frame that is known; recursion could be deeper than our own stack. */
static struct call_verdict judge_stack(struct origins *origins, const struct call_frame *stack)
{
    const struct call_frame *frame = stack;
    for (; frame && !verdict_place(origins, frame)->is_known; frame = frame->caller)
        g_ptr_array_add(origins->unjudged, (void *)frame);
    struct call_verdict verdict = frame ? verdict_place(origins, frame)->frames : (struct call_verdict){0};
    while (origins->unjudged->len > 0) {
        frame = g_ptr_array_steal_index(origins->unjudged, origins->unjudged->len - 1);
        if (frame->caller)
            verdict = nest(verdict, link_verdict(origins, frame->caller->call, frame));
        verdict = nest(verdict, call_verdict(origins, frame->call));
        *verdict_place(origins, frame) = (struct stack_verdict){.frames = verdict, .is_known = true};
    }
    verdict = nest(verdict, link_verdict(origins, stack->call, NULL));
    if (!verdict.origin)
        verdict.origin = heap_origin(origins, NULL, stack->call.module);
    if (!verdict.origin->stack)
        verdict.origin->stack = stack;
    return verdict;
}

struct verdict origins_allocation(struct origins *origins, enum allocator allocator,
                                  const struct call_frame *stack)
{
    if (!origins->judged_allocators[allocator]) {
        origins->judged_allocators[allocator] = true;
        origins->watched_allocators[allocator] =
            match_name(origins, WATCH_HEAP_FUNCTION, allocator_symbols[allocator]);
    }
    if (!stack)
        return (struct verdict){intern(origins, OBJECT_HEAP, "heap"), origins->watched_allocators[allocator]};
    struct call_verdict verdict = verdict_place(origins, stack)->allocation;
    if (!verdict.origin) {
        verdict = judge_stack(origins, stack);
        verdict_place(origins, stack)->allocation = verdict;
    }
    return (struct verdict){verdict.origin, verdict.watched || origins->watched_allocators[allocator]};
}

const struct call_frame *origins_allocation_point(struct origins *origins, const struct call_frame *stack)
{
    while (stack && !call_verdict(origins, stack->call).origin)
        stack = stack->caller;
    return stack;
}

static struct site_verdict judge_site(struct origins *origins, const struct site *site)
{
    struct site_verdict verdict = {site->kind == SITE_WATCH ? intern(origins, OBJECT_MARK, site->name) : NULL,
                                   g_ptr_array_new()};
    for (guint i = 0; i < origins->watches->len; i++) {
        struct watch *watch = &g_array_index(origins->watches, struct watch, i);
        if (!watch_matches_site(watch, site))
            continue;
        watch->reached = true;
        watch->origin =
            watch->form == WATCH_ARGUMENTS ? intern(origins, OBJECT_ARGUMENTS, watch->text) : NULL;
        g_ptr_array_add(verdict.watches, watch);
    }
    return verdict;
}

const struct site_verdict *origins_event_site(struct origins *origins, uint64_t number, enum site_kind kind)
{
    const struct trace_info *info = trace_info(origins->trace);
    if (number >= info->site_count || info->sites[number].kind != kind)
        return NULL;
    if (number >= origins->sites->len)
        g_array_set_size(origins->sites, (guint)number + 1);
    struct site_verdict *verdict = &g_array_index(origins->sites, struct site_verdict, number);
    if (!verdict->watches)
        *verdict = judge_site(origins, &info->sites[number]);
    return verdict;
}

bool origins_check_watches(struct origins *origins, GError **error)
{
    for (guint i = 0; i < origins->watches->len; i++) {
        const struct watch *watch = &g_array_index(origins->watches, struct watch, i);
        if (!watch->has_matched)
            return watch_explain(watch, origins->trace, origins->sources, origins->calls, error);
    }
    return true;
}

#include "select/objects_origins.h"

#include <stdio.h>
#include <string.h>

#include "symbols/locator.h"
#include "trace/map64.h"

enum { MAX_SCOPES = 64 };

/* What is known of a call instruction, or of a whole stack. */
struct call_verdict {
    struct origin *origin; /* NULL in the runtime. */
    bool watched, known;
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
    GHashTable *globals; /* By module. */

    GArray *calls, *call_verdicts; /* Of code_address and call_verdict, side by side. */
    struct map64 call_places;      /* One more than the index in those. */
    GArray *stack_verdicts;        /* Of call_verdict, by the frame's id. */
    GPtrArray *unjudged;           /* Scratch: frames. */
};

static const char *const allocator_names[ALLOCATORS] = {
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
    "__",    "_IO_",  "_dl_",  "_Znw",          "_Zna",      "_ZSt",     "_ZNSt",   "_ZNKSt",
    "_ZNSa", "_ZNSs", "_ZNSb", "_ZN9__gnu_cxx", "_ZN5alloc", "_ZN4core", "_ZN3std", NULL,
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
        .calls = g_array_new(false, false, sizeof(struct code_address)),
        .call_verdicts = g_array_new(false, false, sizeof(struct call_verdict)),
        .stack_verdicts = g_array_new(false, true, sizeof(struct call_verdict)),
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
    g_array_unref(origins->calls);
    g_array_unref(origins->call_verdicts);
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
            watched = watch->stood = true;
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
            watched = watch->stood = true;
    }
    return watched;
}

const GArray *origins_globals(struct origins *origins, uint32_t module)
{
    GArray *globals = g_hash_table_lookup(origins->globals, GUINT_TO_POINTER(module));
    if (globals)
        return globals;
    globals = g_array_new(false, false, sizeof(struct global));
    g_autoptr(GArray) watched = g_array_new(false, false, sizeof(struct global));
    size_t count = 0;
    const struct symbol *symbols = trace_symbols(origins->trace, module, &count);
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
    g_array_append_vals(globals, watched->data, watched->len);
    g_hash_table_insert(origins->globals, GUINT_TO_POINTER(module), globals);
    return globals;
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
    bool in_runtime = has_any_prefix(module_name(origins, call.module), runtime_modules);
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
    if (count > 0 || call.module == NO_MODULE || sources_problem(origins->sources, call.module))
        verdict.origin = heap_origin(origins, symbol ? symbol->name : NULL, call.module);
    return verdict;
}

static struct call_verdict call_verdict(struct origins *origins, struct code_address call)
{
    uint64_t *place = map64_at(&origins->call_places, call.address ^ (uint64_t)call.module << 47);
    if (*place == 0) {
        struct call_verdict verdict = judge_call(origins, call);
        g_array_append_val(origins->calls, call);
        g_array_append_val(origins->call_verdicts, verdict);
        *place = origins->calls->len;
    }
    return g_array_index(origins->call_verdicts, struct call_verdict, *place - 1);
}

static struct call_verdict *verdict_place(struct origins *origins, const struct call_frame *frame)
{
    if (frame->id >= origins->stack_verdicts->len)
        g_array_set_size(origins->stack_verdicts, frame->id + 1);
    return &g_array_index(origins->stack_verdicts, struct call_verdict, frame->id);
}

/* Works inwards from the innermost frame that is known; recursion could be deeper than our own stack. */
static struct call_verdict stack_verdict(struct origins *origins, const struct call_frame *stack)
{
    for (; stack && !verdict_place(origins, stack)->known; stack = stack->caller)
        g_ptr_array_add(origins->unjudged, (void *)stack);
    struct call_verdict verdict =
        stack ? *verdict_place(origins, stack) : (struct call_verdict){.known = true};
    while (origins->unjudged->len > 0) {
        const struct call_frame *frame =
            g_ptr_array_steal_index(origins->unjudged, origins->unjudged->len - 1);
        struct call_verdict call = call_verdict(origins, frame->call);
        verdict.origin = call.origin ? call.origin : verdict.origin;
        verdict.watched |= call.watched;
        *verdict_place(origins, frame) = verdict;
    }
    return verdict;
}

struct verdict origins_allocation(struct origins *origins, enum allocator allocator,
                                  const struct call_frame *stack)
{
    if (!origins->judged_allocators[allocator]) {
        origins->judged_allocators[allocator] = true;
        origins->watched_allocators[allocator] =
            match_name(origins, WATCH_HEAP_FUNCTION, allocator_names[allocator]);
    }
    struct call_verdict verdict = stack_verdict(origins, stack);
    if (!verdict.origin && stack)
        verdict.origin = verdict_place(origins, stack)->origin =
            heap_origin(origins, NULL, stack->call.module);
    else if (!verdict.origin)
        verdict.origin = intern(origins, OBJECT_HEAP, "heap");
    if (!verdict.origin->stack)
        verdict.origin->stack = stack;
    return (struct verdict){verdict.origin, verdict.watched || origins->watched_allocators[allocator]};
}

bool origins_is_internal(struct origins *origins, const struct call_frame *stack)
{
    return !stack || !call_verdict(origins, stack->call).origin;
}

bool origins_check_watches(struct origins *origins, GError **error)
{
    for (guint i = 0; i < origins->watches->len; i++) {
        const struct watch *watch = &g_array_index(origins->watches, struct watch, i);
        if (!watch->stood)
            return watch_explain(watch, origins->trace, origins->sources, origins->calls, error);
    }
    return true;
}

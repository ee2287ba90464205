#include "analysis/races/code/library.h"

#include <string.h>

#include "analysis/races/code/allocators.h"
#include "model/openmp_code.h"
#include "symbols/elf/source_names.h"
#include "symbols/locator.h"
#include "symbols/static_link.h"
#include "symbols/system_paths.h"

enum { ALLOCATOR_DEPTH = 32 };

// clang-format off
static const char *const libc_modules[] = {
    "libc.so*", "libc-2.*", "libpthread*.so*", "libdl.so*", "libdl-2.*", "librt.so*", "librt-2.*",
    "libnss_*", "libresolv*", "ld-musl-*", "*vdso*", NULL,
};
static const char *const runtime_functions[] = {"__cxa_guard_*", "_dl_*", NULL};

/* Matched without leading underscores and the prefixes of internal aliases. */
static const char *const private_functions[] = {
    "pthread_*", "sem_*", "thrd_*", "mtx_*", "cnd_*", "tss_*",
    "malloc*", "calloc", "realloc*", "free", "cfree", "*memalign", "aligned_alloc", "valloc", "pvalloc",
    "exit", "cxa_*", "tzset*", "tzfile_*", "file_write", "file_underflow", NULL,
};
/* They write only to a stream, whose buffer may be the program's. */
static const char *const stream_functions[] = {
    "printf*", "fprintf*", "vprintf*", "vfprintf*", "wprintf*", "fwprintf*", "puts", "fputs", "fwrite", "putc",
    "fputc", "putchar", "ungetc", "overflow", "perror", NULL,
};
static const char *const caller_functions[] = {
    "mem*", "wmem*", "strc*", "stpcpy*", "strncpy*", "strncat*", "strlen*", "bzero", "sprintf*", "snprintf*",
    "vsnprintf*", "gettimeofday", "clock_gettime*", NULL,
};
static const char *const alias_prefixes[] = {"GI_", "libc_", "IO_", "new_", NULL};

static const char *const caching_functions[] = {
    "_ZNKSt5ctypeIcE*", "_ZNSt6locale*", "_ZNKSt6locale*", "_ZNKSt11__use_cache*", "_Unwind_*",
    "_ZNSt3__16locale*", "_ZNKSt3__16locale*", NULL,
};
static const char *const streams[] = {
    "std::cin*", "std::cout*", "std::cerr*", "std::clog*", "std::wcin*", "std::wcout*", "std::wcerr*",
    "std::wclog*", "__gnu_internal::buf_*", "std::__1::c???", "std::__1::cin", "std::__1::wc???", "std::__1::__c???",
    "std::__1::__wc???", "(anonymous namespace)::ctype_c", NULL,
};
static const char *const cxx_modules[] = {"libstdc++.so*", "libc++.so*", NULL};
// clang-format on

struct module_layout {
    bool is_known, is_static, is_go, is_cxx_library;
    enum owner owner; /* Of what lies below the libraries of `link`. */
    struct static_link link;
    struct openmp_code openmp; /* In any program. */
    struct allocator_code allocator;
};

struct library {
    struct trace *trace;
    struct locator *locator;
    GArray *layouts; /* By module. */
    bool has_allocator;
};

static bool matches_any(const char *name, const char *const *globs)
{
    while (name && *globs && !g_pattern_match_simple(*globs, name))
        globs++;
    return name && *globs;
}

struct library *library_new(struct trace *trace)
{
    struct library *library = g_new(struct library, 1);
    *library = (struct library){trace, locator_new(trace),
                                .layouts = g_array_new(false, true, sizeof(struct module_layout))};
    return library;
}

void library_free(struct library *library)
{
    locator_free(library->locator);
    for (guint i = 0; i < library->layouts->len; i++)
        map64_clear(&g_array_index(library->layouts, struct module_layout, i).allocator.functions);
    g_array_unref(library->layouts);
    g_free(library);
}

static struct module_layout read_layout(struct trace *trace, uint32_t module)
{
    const char *path = trace_info(trace)->modules[module].path;
    g_autofree char *name = g_path_get_basename(path);
    struct module_layout layout = {.is_known = true};
    layout.owner = matches_any(name, libc_modules)       ? OWNER_LIBC
                   : path_is_loader(path)                ? OWNER_RUNTIME
                   : openmp_code_find(name, NULL, 0).end ? OWNER_OPENMP
                                                         : OWNER_PROGRAM;
    size_t count = 0;
    const struct symbol *symbols = layout.owner ? NULL : trace_symbols(trace, module, &count);
    layout.openmp = openmp_code_find(name, symbols, count);
    layout.link = static_link_find(symbols, count);
    layout.is_static = layout.link.libc_start != UINT64_MAX;
    layout.is_go = dialect_of_symbols(symbols, count) & DIALECT_GO;
    layout.is_cxx_library = matches_any(name, cxx_modules);
    if (layout.owner == OWNER_PROGRAM)
        layout.allocator = allocator_code_find(trace, module, layout.link.libc_start);
    return layout;
}

static const struct module_layout *layout_of(struct library *library, uint32_t module)
{
    if (module >= library->layouts->len)
        g_array_set_size(library->layouts, module + 1);
    struct module_layout *layout = &g_array_index(library->layouts, struct module_layout, module);
    if (!layout->is_known) {
        *layout = read_layout(library->trace, module);
        library->has_allocator |= layout->allocator.is_whole_module || layout->allocator.functions.count;
    }
    return layout;
}

const char *library_symbol(struct library *library, struct code_address address)
{
    const struct symbol *symbol = locator_address(library->locator, address).symbol;
    return symbol ? symbol->name : NULL;
}

static bool is_allocator(struct library *library, struct code_address address)
{
    if (address.module == NO_MODULE)
        return false;
    const struct allocator_code *code = &layout_of(library, address.module)->allocator;
    const struct symbol *symbol =
        code->functions.count ? locator_address(library->locator, address).symbol : NULL;
    return code->is_whole_module || (symbol && map64_get(&code->functions, symbol->address));
}

enum owner library_owner(struct library *library, struct code_address address)
{
    if (address.module == NO_MODULE)
        return OWNER_PROGRAM;
    const struct module_layout *layout = layout_of(library, address.module);
    if (matches_any(library_symbol(library, address), runtime_functions))
        return OWNER_RUNTIME;
    if (openmp_code_covers(layout->openmp, address.address))
        return OWNER_OPENMP;
    if (is_allocator(library, address))
        return OWNER_ALLOCATOR;
    return address.address >= layout->link.libc_start     ? OWNER_LIBC
           : address.address >= layout->link.openmp_start ? OWNER_OPENMP
                                                          : layout->owner;
}

bool library_runs_for_allocator(struct library *library, const struct call_frame *stack)
{
    for (int depth = 0; library->has_allocator && stack && depth < ALLOCATOR_DEPTH;
         depth++, stack = stack->caller) {
        if (is_allocator(library, stack->call))
            return true;
    }
    return false;
}

bool library_is_go(struct library *library, uint32_t module)
{
    return module != NO_MODULE && layout_of(library, module)->is_go;
}

enum scheduler library_scheduler(struct library *library, struct code_address address)
{
    if (address.module == NO_MODULE)
        return SCHEDULER_NONE;
    const char *path = trace_info(library->trace)->modules[address.module].path, *slash = strrchr(path, '/');
    return scheduler_of(library_symbol(library, address), slash ? slash + 1 : path,
                        layout_of(library, address.module)->is_go);
}

enum scheduler library_scheduler_under(struct library *library, struct code_address address,
                                       const struct call_frame *stack, const struct call_frame **call)
{
    enum scheduler scheduler = library_scheduler(library, address);
    const struct call_frame *outermost = NULL;
    for (; scheduler == SCHEDULER_GO_HELPER && stack; stack = stack->caller)
        scheduler = library_scheduler(library, (outermost = stack)->call);
    if (call)
        *call = outermost;
    return scheduler;
}

/* "malloc" for __GI___libc_malloc. */
static const char *plain_name(const char *name)
{
    for (const char *const *prefix = alias_prefixes; name; prefix++) {
        name += strspn(name, "_");
        if (!*prefix)
            break;
        if (g_str_has_prefix(name, *prefix))
            name += strlen(*prefix);
    }
    return name;
}

bool library_is_self_contained(struct library *library, struct code_address address)
{
    return matches_any(plain_name(library_symbol(library, address)), private_functions);
}

bool library_writes_to_stream(struct library *library, struct code_address address)
{
    return matches_any(plain_name(library_symbol(library, address)), stream_functions);
}

bool library_works_for_caller(struct library *library, struct code_address address)
{
    return matches_any(plain_name(library_symbol(library, address)), caller_functions);
}

bool library_makes_any_system_call(struct library *library, struct code_address address)
{
    const char *name = library_symbol(library, address);
    return name && strstr(name, "syscall");
}

bool library_races_by_design(struct library *library, struct code_address address)
{
    const struct symbol *symbol = locator_address(library->locator, address).symbol;
    return symbol && (symbol->is_ifunc || matches_any(symbol->name, caching_functions));
}

bool library_name_races_by_design(const char *mangled)
{
    return matches_any(mangled, caching_functions);
}

static enum memory_owner heap_owner(struct library *library, const struct call_frame *allocation)
{
    if (!allocation || library_owner(library, allocation->call) == OWNER_PROGRAM)
        return MEMORY_PROGRAM;
    const char *name = plain_name(library_symbol(library, allocation->call));
    bool is_copy = name && g_pattern_match_simple("str*dup", name) && allocation->caller &&
                   library_owner(library, allocation->caller->call) == OWNER_PROGRAM;
    return is_copy ? MEMORY_PROGRAM : MEMORY_LIBRARY;
}

enum memory_owner library_memory(struct library *library, const struct batch *batch,
                                 const struct object *object, uint64_t address)
{
    if (!object)
        return MEMORY_LIBRARY;
    if (object->origin->kind == OBJECT_HEAP)
        return heap_owner(library, object->stack);
    if (object->origin->kind != OBJECT_GLOBAL)
        return MEMORY_PROGRAM;
    if (matches_any(object->origin->name, streams))
        return MEMORY_STREAM;
    const struct module *module =
        locator_data(library->locator, batch->space, batch->time_ns, address).module;
    if (!module) /* Thread-local variables share their mapping with the library's record of the thread. */
        return MEMORY_UNSURE;
    const struct module_layout *layout =
        layout_of(library, (uint32_t)(module - trace_info(library->trace)->modules));
    return layout->is_cxx_library           ? MEMORY_STREAM
           : layout->owner != OWNER_PROGRAM ? MEMORY_LIBRARY
           : layout->is_static              ? MEMORY_UNSURE
                                            : MEMORY_PROGRAM;
}

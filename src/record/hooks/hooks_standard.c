/* hooks_standard.c: the functions that every full recording hooks, by name. */
#include "model/sync_calls.h"
#include "record/hooks/hooks_private.h"

#include <string.h>

static const struct {
    const char *name;
    enum heap_function function;
} heap_functions[] = {
    {"malloc", HEAP_MALLOC},
    {"calloc", HEAP_CALLOC},
    {"realloc", HEAP_REALLOC},
    {"reallocarray", HEAP_REALLOCARRAY},
    {"memalign", HEAP_MEMALIGN},
    {"aligned_alloc", HEAP_MEMALIGN},
    {"posix_memalign", HEAP_POSIX_MEMALIGN},
    {"valloc", HEAP_VALLOC},
    {"pvalloc", HEAP_VALLOC},
    {"free", HEAP_FREE},
    {"free_sized", HEAP_FREE},
    {"free_aligned_sized", HEAP_FREE},
    /* operator new and new[]: plain, nothrow, aligned, and both. */
    {"_Znwm", HEAP_NEW},
    {"_Znam", HEAP_NEW},
    {"_ZnwmRKSt9nothrow_t", HEAP_NEW},
    {"_ZnamRKSt9nothrow_t", HEAP_NEW},
    {"_ZnwmSt11align_val_t", HEAP_NEW},
    {"_ZnamSt11align_val_t", HEAP_NEW},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", HEAP_NEW},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", HEAP_NEW},
    /* operator delete and delete[]: those four, sized, and sized and aligned. */
    {"_ZdlPv", HEAP_FREE},
    {"_ZdaPv", HEAP_FREE},
    {"_ZdlPvRKSt9nothrow_t", HEAP_FREE},
    {"_ZdaPvRKSt9nothrow_t", HEAP_FREE},
    {"_ZdlPvSt11align_val_t", HEAP_FREE},
    {"_ZdaPvSt11align_val_t", HEAP_FREE},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", HEAP_FREE},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", HEAP_FREE},
    {"_ZdlPvm", HEAP_FREE},
    {"_ZdaPvm", HEAP_FREE},
    {"_ZdlPvmSt11align_val_t", HEAP_FREE},
    {"_ZdaPvmSt11align_val_t", HEAP_FREE},
};

static void add(GHashTable *standard, const char *name, struct hook hook)
{
    g_hash_table_insert(standard, (void *)name, g_memdup2(&hook, sizeof hook));
}

GHashTable *standard_hooks_new(void)
{
    GHashTable *standard = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(heap_functions); i++) {
        enum heap_function function = heap_functions[i].function;
        add(standard, heap_functions[i].name,
            (struct hook){.kind = HOOK_HEAP, .detail = function, .awaited = function != HEAP_FREE});
    }
    for (const struct sync_function *sync = sync_functions; sync < sync_functions + sync_function_count;
         sync++)
        add(standard, sync->name,
            (struct hook){.kind = HOOK_SYNC,
                          .detail = sync->call,
                          .awaited = sync->awaited,
                          .when_ordered = !sync->always});
    return standard;
}

/* The operators of the shared C++ libraries only call malloc and free, so hooking them would say all twice.
 */
const struct hook *standard_hook(GHashTable *standard, const struct module *module, const char *name)
{
    const struct hook *hook = g_hash_table_lookup(standard, name);
    bool forwards = hook && hook->kind == HOOK_HEAP &&
                    (strstr(module->path, "/libstdc++.so") || strstr(module->path, "/libc++abi.so"));
    return forwards ? NULL : hook;
}

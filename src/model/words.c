#include "model/words.h"

#include "model/event.h"
#include "model/sync_calls.h"

#include <glib.h>

const char *allocator_word(uint64_t allocator)
{
    static const char *const words[ALLOCATORS] = {
        [ALLOCATOR_MALLOC] = "malloc",   [ALLOCATOR_CALLOC] = "calloc",
        [ALLOCATOR_REALLOC] = "realloc", [ALLOCATOR_ALIGNED] = "aligned",
        [ALLOCATOR_NEW] = "new",         [ALLOCATOR_MMAP] = "mmap",
        [ALLOCATOR_STACK] = "stack",     [ALLOCATOR_UNDONE] = "kept by a failed realloc",
    };
    return allocator < ALLOCATORS ? words[allocator] : "?";
}

const char *sync_call_word(uint64_t call)
{
    if (call == SYNC_OMP_CALLBACK || call == SYNC_OMP_DEPENDENCE)
        return call == SYNC_OMP_CALLBACK ? "omp_callback" : "omp_dependence";
    if (call == SYNC_OMP_TASK || call == SYNC_OMP_TASK_LOOP)
        return call == SYNC_OMP_TASK ? "GOMP_task" : "GOMP_taskloop";
    for (size_t i = 0; i < sync_function_count; i++) {
        if (sync_functions[i].call == call)
            return sync_functions[i].name;
    }
    return "?";
}

const char *ending_word(enum ending ending)
{
    static const char *const words[] = {[ENDING_UNKNOWN] = "unknown",
                                        [ENDING_EXIT] = "exit",
                                        [ENDING_SIGNAL] = "signal",
                                        [ENDING_EXEC] = "exec",
                                        [ENDING_NATIVE] = "native"};
    return words[ending];
}

char *build_id_text(const struct module *module)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < module->build_id_bytes; i++)
        g_string_append_printf(text, "%02x", module->build_id[i]);
    return g_string_free(text, false);
}

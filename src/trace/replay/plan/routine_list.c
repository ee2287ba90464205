#include "trace/replay/plan/routine_list.h"

#include <sys/mman.h>

struct routine_arena *routine_arena_new(size_t size_bytes)
{
    void *bytes = mmap(NULL, size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    struct routine_arena *arena = g_new(struct routine_arena, 1);
    *arena = (struct routine_arena){bytes, size_bytes, 1};
    return arena;
}

void routine_arena_release(struct routine_arena *arena)
{
    if (!g_atomic_int_dec_and_test(&arena->references))
        return;
    munmap(arena->bytes, arena->size_bytes);
    g_free(arena);
}

void routine_list_free(struct routine_list *list)
{
    buffer_free(&list->by_edge);
    g_clear_pointer(&list->arena, routine_arena_release);
}

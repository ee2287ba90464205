/* heaps.c: ends heaps of mimalloc. Blocks of 1001 bytes are freed, and those of 1002 live on. */
#include <mimalloc.h>

enum { FREED = 1001, KEPT = 1002, MANY = 30000 };

int main(void)
{
    static void *blocks[MANY];
    mi_heap_t *destroyed = mi_heap_new(), *deleted = mi_heap_new(), *untouched = mi_heap_new();
    for (int i = 0; i < MANY; i++)
        blocks[i] = mi_heap_malloc(destroyed, FREED);
    for (int i = 0; i < MANY; i += 3)
        mi_free(blocks[i]);
    mi_heap_t *usual = mi_heap_set_default(destroyed);
    blocks[0] = mi_malloc(FREED);
    mi_heap_set_default(usual);
    blocks[1] = mi_malloc(KEPT);
    blocks[2] = mi_heap_malloc(deleted, KEPT);
    blocks[3] = mi_heap_malloc(untouched, KEPT);
    blocks[4] = mi_heap_realloc(untouched, mi_heap_malloc(destroyed, 8), KEPT);
    mi_heap_delete(deleted);
    mi_heap_destroy(mi_heap_new()); /* It may lie where the deleted one did. */
    mi_heap_destroy(destroyed);
    return 0;
}

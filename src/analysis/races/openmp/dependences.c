/* dependences.c: the order that `depend` clauses put on sibling tasks.
 *
 * The tasks that name one address form a sequence of sets: a run of `in`, of `inoutset` or of
 * `mutexinoutset`, or a single `out`. Each set follows the one before it, so only the last two are kept. */
#include "analysis/races/openmp/model.h"

struct last_sets {
    struct sync_object *previous, *current; /* What their tasks did; the first may be NULL. */
    enum dependence_kind kind;
};

struct dependences {
    GHashTable *by_address;
    struct sync_object *all_memory; /* What the last task that named `omp_all_memory` did; or NULL. */
};

static void free_sets(void *data)
{
    struct last_sets *sets = data;
    sync_drop(sets->previous);
    sync_drop(sets->current);
    g_free(sets);
}

void dependences_free(struct dependences *table)
{
    if (!table)
        return;
    g_hash_table_destroy(table->by_address);
    sync_drop(table->all_memory);
    g_free(table);
}

static void append(GPtrArray *list, struct sync_object *set)
{
    if (set)
        g_ptr_array_add(list, share(set));
}

static void add_all_memory(struct dependences *table, struct task *task)
{
    GHashTableIter walk;
    g_hash_table_iter_init(&walk, table->by_address);
    for (struct last_sets *sets; g_hash_table_iter_next(&walk, NULL, (void **)&sets);)
        append(task->before, sets->current);
    g_hash_table_remove_all(table->by_address);
    sync_drop(table->all_memory);
    table->all_memory = sync_new();
    append(task->after, table->all_memory);
}

static void add_address(struct dependences *table, struct task *task, struct dependence dependence)
{
    struct last_sets *sets = g_hash_table_lookup(table->by_address, GSIZE_TO_POINTER(dependence.address));
    if (!sets) {
        sets = g_new0(struct last_sets, 1);
        g_hash_table_insert(table->by_address, GSIZE_TO_POINTER(dependence.address), sets);
    }
    if (!sets->current || dependence.kind != sets->kind || dependence.kind == DEPEND_OUT) {
        sync_drop(sets->previous);
        *sets = (struct last_sets){sets->current, sync_new(), dependence.kind};
    }
    append(task->before, sets->previous);
    if (dependence.kind == DEPEND_MUTEX_SET)
        append(task->before, sets->current);
    append(task->after, sets->current);
}

void dependences_add(struct task_scope *scope, struct task *task, GArray *list)
{
    if (list->len == 0)
        return;
    if (!scope->dependences) {
        scope->dependences = g_new0(struct dependences, 1);
        scope->dependences->by_address = g_hash_table_new_full(NULL, NULL, NULL, free_sets);
    }
    if (!task->before) {
        task->before = g_ptr_array_new_with_free_func(sync_drop);
        task->after = g_ptr_array_new_with_free_func(sync_drop);
    }
    append(task->before, scope->dependences->all_memory);
    for (guint i = 0; i < list->len; i++) {
        struct dependence dependence = g_array_index(list, struct dependence, i);
        if (dependence.kind == DEPEND_ALL_MEMORY)
            add_all_memory(scope->dependences, task);
        else
            add_address(scope->dependences, task, dependence);
    }
    g_array_set_size(list, 0);
}

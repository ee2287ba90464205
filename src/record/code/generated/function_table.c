/* function_table.c: a function is listed in the one or two cells that it touches, of the smallest size that
 * holds it. Each list is in order of time. */
#include "record/code/generated/function_table.h"

enum { LEAST_SHIFT = 8, SHIFT_STEP = 4, LAST_SHIFT = 60 };

struct function_table {
    GPtrArray *all;
    GHashTable *cells; /* Of arrays of indexes in `all`. */
    uint64_t shifts;   /* A bit for each size of cell that is in use. */
};

static void function_free(void *pointer)
{
    struct generated_function *function = pointer;
    g_free(function->name);
    buffer_free(&function->lines);
    g_free(function);
}

struct function_table *function_table_new(void)
{
    struct function_table *table = g_new(struct function_table, 1);
    *table = (struct function_table){
        .all = g_ptr_array_new_with_free_func(function_free),
        .cells = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    return table;
}

void function_table_free(struct function_table *table)
{
    g_ptr_array_unref(table->all);
    g_hash_table_unref(table->cells);
    g_free(table);
}

size_t function_table_count(const struct function_table *table)
{
    return table->all->len;
}

struct generated_function *function_table_at(const struct function_table *table, size_t index)
{
    return table->all->pdata[index];
}

static void *cell_key(unsigned shift, uint64_t address)
{
    return GSIZE_TO_POINTER(address >> shift << 6 | shift);
}

static void add_to_cell(struct function_table *table, void *key, guint index)
{
    GArray *cell = g_hash_table_lookup(table->cells, key);
    if (!cell)
        g_hash_table_insert(table->cells, key, cell = g_array_new(false, false, sizeof index));
    g_array_append_val(cell, index);
}

struct generated_function *function_table_add(struct function_table *table,
                                              struct generated_function function)
{
    struct generated_function *added = g_new(struct generated_function, 1);
    *added = function;
    uint64_t last = function.start + function.size - 1;
    if (function.size == 0 || function.size >> LAST_SHIFT || last < function.start) {
        function_free(added);
        return NULL;
    }
    guint index = table->all->len;
    added->ticks = MAX(added->ticks, index ? function_table_at(table, index - 1)->ticks : 0);
    g_ptr_array_add(table->all, added);
    unsigned shift = LEAST_SHIFT;
    while (function.size >> shift)
        shift += SHIFT_STEP;
    table->shifts |= UINT64_C(1) << shift;
    add_to_cell(table, cell_key(shift, function.start), index);
    if (last >> shift != function.start >> shift)
        add_to_cell(table, cell_key(shift, last), index);
    return added;
}

/* How many were announced by then. */
static guint count_until(const struct function_table *table, uint64_t ticks)
{
    guint low = 0;
    for (guint high = table->all->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (function_table_at(table, middle)->ticks <= ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The nearest index in the cell that covers the address: from `split` on, or below it. -1 if none does. */
static int64_t search_cell(const struct function_table *table, const GArray *cell, uint64_t address,
                           guint split, bool upwards)
{
    const guint *indexes = (const guint *)cell->data;
    guint low = 0;
    for (guint high = cell->len; low < high;) {
        guint middle = low + (high - low) / 2;
        if (indexes[middle] < split)
            low = middle + 1;
        else
            high = middle;
    }
    for (guint i = upwards ? low : low - 1; i < cell->len; i = upwards ? i + 1 : i - 1) {
        const struct generated_function *function = function_table_at(table, indexes[i]);
        if (address - function->start < function->size)
            return indexes[i];
    }
    return -1;
}

static int64_t search(const struct function_table *table, uint64_t address, guint split, bool upwards)
{
    int64_t best = -1;
    for (uint64_t left = table->shifts; left; left &= left - 1) {
        const GArray *cell =
            g_hash_table_lookup(table->cells, cell_key((unsigned)__builtin_ctzll(left), address));
        int64_t found = cell ? search_cell(table, cell, address, split, upwards) : -1;
        if (found >= 0 && (best < 0 || (found < best) == upwards))
            best = found;
    }
    return best;
}

struct generated_function *function_table_before(const struct function_table *table, uint64_t address,
                                                 uint64_t ticks)
{
    int64_t index = search(table, address, count_until(table, ticks), false);
    return index < 0 ? NULL : function_table_at(table, (size_t)index);
}

struct generated_function *function_table_after(const struct function_table *table, uint64_t address,
                                                uint64_t ticks, bool *is_sure)
{
    int64_t index = search(table, address, count_until(table, ticks), true);
    if (index < 0)
        return NULL;
    struct generated_function *first = function_table_at(table, (size_t)index);
    *is_sure = g_strcmp0(first->name, function_table_before(table, address, first->ticks)->name) == 0;
    return first;
}

#include "analysis/cache/rows.h"

#include "analysis/places.h"

#include <stdio.h>
#include <string.h>

/* A row's strings are interned. */
static unsigned row_hash(const void *data)
{
    const struct cache_row *row = data;
    return g_direct_hash(row->name) * 31 + g_direct_hash(row->function);
}

static gboolean row_equal(const void *one, const void *other)
{
    const struct cache_row *a = one, *b = other;
    return a->name == b->name && a->function == b->function && a->module == b->module && a->pid == b->pid;
}

static uint32_t row_named(struct cache_rows *rows, struct cache_row *row)
{
    row->name = g_string_chunk_insert_const(rows->strings, row->name);
    void *number = NULL;
    if (g_hash_table_lookup_extended(rows->by_name, row, NULL, &number))
        return GPOINTER_TO_UINT(number);
    struct cache_row *copy = g_memdup2(row, sizeof *row);
    g_hash_table_insert(rows->by_name, copy, GUINT_TO_POINTER(rows->all->len));
    g_ptr_array_add(rows->all, copy);
    return rows->all->len - 1;
}

void cache_rows_init(struct cache_rows *rows, struct trace *trace, enum cache_by by)
{
    *rows = (struct cache_rows){.all = g_ptr_array_new_with_free_func(g_free),
                                .by = by,
                                .trace = trace,
                                .places = is_by_code(by) ? places_new(trace) : NULL,
                                .strings = g_string_chunk_new(BUFSIZ),
                                .by_name = g_hash_table_new(row_hash, row_equal),
                                .by_block = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(rows->all, g_new0(struct cache_row, 1));
    row_named(rows, &(struct cache_row){.name = by == BY_OBJECT ? "(instructions)" : "(all)"});
}

void cache_rows_clear(struct cache_rows *rows)
{
    g_ptr_array_unref(rows->all);
    g_ptr_array_unref(rows->by_block);
    g_hash_table_destroy(rows->by_name);
    g_string_chunk_free(rows->strings);
    map64_clear(&rows->by_id);
    places_free(rows->places);
}

uint32_t cache_rows_of_code(struct cache_rows *rows, struct code_address address)
{
    struct code_name name = places_name(rows->places, address);
    struct source_line source = {0};
    if (rows->by != BY_FUNCTION)
        source = sources_line(places_sources(rows->places), address);
    g_autofree char *place = source.file ? g_strdup_printf("%s:%u", source.file, source.line) : NULL;
    if (place && rows->by == BY_LINE)
        name = (struct code_name){0};
    return row_named(rows, &(struct cache_row){.name = place ? place : name.function,
                                               .module = name.module,
                                               .function = name.function,
                                               .file = source.file,
                                               .line = source.file ? source.line : 0});
}

uint32_t *cache_rows_of_block(struct cache_rows *rows, const struct block *block)
{
    if (block->id >= rows->by_block->len)
        g_ptr_array_set_size(rows->by_block, (int)block->id + 1);
    void **numbers = &rows->by_block->pdata[block->id];
    if (!*numbers)
        *numbers = g_new0(uint32_t, block->instruction_count);
    return *numbers;
}

uint32_t cache_rows_of_data(struct cache_rows *rows, struct objects *objects, uint32_t thread,
                            uint64_t address)
{
    const struct object *object = objects_find(objects, thread, address);
    uint64_t *number = map64_at(&rows->by_id, object ? object->origin->id : UINT64_MAX);
    if (!*number)
        *number = row_named(rows, &(struct cache_row){.name = object ? object->origin->name : "(other)"});
    return (uint32_t)*number;
}

uint32_t cache_rows_of_piece(struct cache_rows *rows, const struct piece *piece)
{
    if (rows->by != BY_PROCESS)
        return ROW_REST;
    uint64_t *number = map64_at(&rows->by_id, piece->image);
    if (!*number) {
        const struct image_start *start = &trace_info(rows->trace)->images[piece->image].start;
        g_autofree char *program = g_path_get_basename(start->exe);
        g_autofree char *name = g_strdup_printf("%s (%d)", program, start->pid);
        *number = row_named(rows, &(struct cache_row){.name = name, .pid = start->pid});
    }
    return (uint32_t)*number;
}

#include "cli/print/table.h"

#include "text/text.h"
#include "text/units.h"

enum { COLUMN_SPACING = 2 };

struct table {
    unsigned column_count;
    bool to_the_right[TABLE_MAX_COLUMNS];
    int widths[TABLE_MAX_COLUMNS];
    GPtrArray *cells;
};

struct table *table_new(const char *const *titles)
{
    struct table *table = g_new0(struct table, 1);
    table->column_count = g_strv_length((char **)titles);
    g_assert(table->column_count > 0 && table->column_count <= TABLE_MAX_COLUMNS);
    table->cells = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < table->column_count; i++) {
        table->to_the_right[i] = titles[i][0] == '>';
        table_cell(table, "%s", titles[i] + table->to_the_right[i]);
    }
    return table;
}

void table_cell(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *cell = text_safe(text);
    int *width = &table->widths[table->cells->len % table->column_count];
    *width = MAX(*width, (int)g_utf8_strlen(cell, -1));
    g_ptr_array_add(table->cells, cell);
}

void table_count(struct table *table, uint64_t count)
{
    table_cell(table, "%s", units_exact(count).text);
}

void table_share(struct table *table, uint64_t part, uint64_t whole)
{
    if (whole)
        table_cell(table, "%.2f%%", 100 * (double)part / (double)whole);
    else
        table_cell(table, "-");
}

void table_print(struct table *table, struct output *output)
{
    g_autoptr(GString) line = g_string_new(NULL);
    for (unsigned i = 0; i < table->cells->len && !output->error; i++) {
        unsigned column = i % table->column_count;
        const char *cell = table->cells->pdata[i];
        int room = table->widths[column] - (int)g_utf8_strlen(cell, -1);
        int before = table->to_the_right[column] ? room : 0;
        g_string_append_printf(line, "%*s%s%*s", before, "", cell, room - before + COLUMN_SPACING, "");
        if (column + 1 == table->column_count) {
            output_line(output, "%s", g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
    g_ptr_array_free(table->cells, true);
    g_free(table);
}

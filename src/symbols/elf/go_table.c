/* go_table.c: the layout is that of pcHeader and _func in Go's package runtime. */
#include "symbols/elf/go_table.h"

#include "model/model.h"
#include "symbols/elf/debug_file.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The 64-bit words of the header, and the 32-bit ones of a function. */
enum { FUNCTION_COUNT = 1, TEXT = 3, NAMES, UNITS, FILES, RUNS, FUNCTIONS, HEADER_WORDS };
enum { FIELD_NAME = 1, FIELD_FILE_RUNS = 5, FIELD_LINE_RUNS, FIELD_UNIT = 8, FIELDS };

/* A value that holds for a range of code: pairs of a change of the value, and a length. */
struct value_runs {
    struct cursor in;
    uint32_t value;
    uint64_t end;
    bool has_begun;
};

static struct cursor part_from(struct cursor whole, uint64_t offset)
{
    cursor_take(&whole, offset);
    return whole.failed ? cursor_take(&whole, 1) : whole;
}

static uint32_t word_at(struct cursor part, uint64_t index)
{
    return index < cursor_left(&part) / sizeof(uint32_t) ? load_u32(part.at + index * sizeof(uint32_t))
                                                         : UINT32_MAX;
}

static const char *string_at(struct cursor part, uint32_t offset)
{
    struct cursor in = part_from(part, offset);
    return cursor_string(&in);
}

bool go_table_open(Elf *elf, struct go_table *table)
{
    Elf_Scn *section = elf_find_section(elf, ".gopclntab");
    const Elf_Data *data =
        elf_getdata(section ? section : elf_find_section(elf, ".data.rel.ro.gopclntab"), NULL);
    const Elf64_Shdr *text = elf64_getshdr(elf_find_section(elf, ".text"));
    uint64_t header[HEADER_WORDS];
    if (!text || !data || !data->d_buf || data->d_size < sizeof header)
        return false;
    memcpy(header, data->d_buf, sizeof header);
    struct cursor whole = cursor_over(data->d_buf, data->d_size);
    *table = (struct go_table){.function_count = header[FUNCTION_COUNT],
                               .text_address = header[TEXT] ? header[TEXT] : text->sh_addr,
                               .names = part_from(whole, header[NAMES]),
                               .units = part_from(whole, header[UNITS]),
                               .files = part_from(whole, header[FILES]),
                               .runs = part_from(whole, header[RUNS]),
                               .functions = part_from(whole, header[FUNCTIONS])};
    return (word_at(whole, 0) == MAGIC_1_18 || word_at(whole, 0) == MAGIC_1_20) &&
           table->function_count < cursor_left(&table->functions) / sizeof(uint32_t[2]);
}

/* The list has two words for each function: the offsets of its code and of its fields. */
bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function)
{
    struct cursor fields = part_from(table->functions, word_at(table->functions, 2 * index + 1));
    *function = (struct go_function){.name = string_at(table->names, word_at(fields, FIELD_NAME)),
                                     .start = table->text_address + word_at(table->functions, 2 * index),
                                     .end = table->text_address + word_at(table->functions, 2 * index + 2),
                                     .file_runs = word_at(fields, FIELD_FILE_RUNS),
                                     .line_runs = word_at(fields, FIELD_LINE_RUNS),
                                     .unit = word_at(fields, FIELD_UNIT)};
    return cursor_left(&fields) >= sizeof(uint32_t[FIELDS]) && *function->name &&
           function->start < function->end;
}

/* Moves on to the run that holds `address`. False if there is none. */
static bool runs_reach(struct value_runs *runs, uint64_t address)
{
    while (runs->end <= address) {
        uint64_t change = cursor_number(&runs->in);
        if (runs->in.failed || (change == 0 && runs->has_begun))
            return false;
        runs->has_begun = true;
        runs->value += (uint32_t)unzigzag(change);
        runs->end += cursor_at_most(&runs->in, UINT32_MAX);
    }
    return true;
}

void go_table_lines(const struct go_table *table, const struct go_function *function, GArray *lines)
{
    g_array_set_size(lines, 0);
    if (!function->file_runs || !function->line_runs)
        return;
    struct value_runs files = {part_from(table->runs, function->file_runs), UINT32_MAX, function->start,
                               false};
    struct value_runs numbers = {part_from(table->runs, function->line_runs), UINT32_MAX, function->start,
                                 false};
    for (uint64_t at = function->start;
         at < function->end && runs_reach(&files, at) && runs_reach(&numbers, at);) {
        uint32_t file = word_at(table->units, (uint64_t)function->unit + files.value);
        struct go_line line = {at, MIN(files.end, numbers.end), string_at(table->files, file), numbers.value};
        if (*line.file && line.line <= INT32_MAX)
            g_array_append_val(lines, line);
        at = line.end;
    }
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

void go_table_add_symbols(Elf *elf, GArray *symbols)
{
    struct go_table table;
    if (!go_table_open(elf, &table))
        return;
    for (uint64_t i = 0; i < table.function_count; i++) {
        struct go_function function;
        if (go_table_function(&table, i, &function))
            g_array_append_vals(symbols,
                                &(struct symbol){.address = function.start,
                                                 .size = function.end - function.start,
                                                 .name = function.name,
                                                 .is_function = true},
                                1);
    }
    g_array_sort(symbols, compare_symbols);
}

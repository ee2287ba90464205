/* go_table.c: the layout is that of pcHeader, _func, inlinedCall and moduledata in Go's package runtime. */
#include "symbols/elf/go_table.h"

#include <stdlib.h>

#include "model/model.h"
#include "symbols/elf/debug_file.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The 64-bit words of the header, and the 32-bit ones of a function. */
enum { FUNCTION_COUNT = 1, TEXT = 3, NAMES, UNITS, FILES, RUNS, FUNCTIONS, HEADER_WORDS };
enum { FIELD_NAME = 1, FIELD_FILE_RUNS = 5, FIELD_LINE_RUNS, FIELD_RUN_COUNT, FIELD_UNIT, FIELDS };
/* A function's fields are followed by the offsets of more runs, and then by those of its data. */
enum { RUNS_OF_CALLS = 2, DATA_OF_CALLS = 3 };
enum { MAX_CALLS = 1 << 16, MAX_CALL_DEPTH = 100 };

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

/* What the file has from an address to the end of its section. */
static struct cursor bytes_at(Elf *elf, uint64_t address)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        bool holds = header && header->sh_flags & SHF_ALLOC && address - header->sh_addr < header->sh_size;
        const Elf_Data *data = holds ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return part_from(cursor_over(data->d_buf, data->d_size), address - header->sh_addr);
    }
    return (struct cursor){0};
}

/* Only the runtime's moduledata says where it is. That starts with the addresses of the table and of its
 * names. */
static struct cursor find_function_data(Elf *elf, const uint64_t start[2], bool is_from_1_20)
{
    size_t field_offset = (is_from_1_20 ? 40 : 38) * sizeof(uint64_t);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        const Elf_Data *data = header && header->sh_flags & SHF_WRITE ? elf_getdata(section, NULL) : NULL;
        const uint8_t *bytes = data ? data->d_buf : NULL;
        const uint8_t *found = bytes ? memmem(bytes, data->d_size, start, 2 * sizeof *start) : NULL;
        if (found && (size_t)(found - bytes) + field_offset + sizeof(uint64_t) <= data->d_size)
            return bytes_at(elf, load_u64(found + field_offset));
    }
    return (struct cursor){0};
}

bool go_table_open(Elf *elf, struct go_table *table)
{
    Elf_Scn *section = elf_find_section(elf, ".gopclntab");
    section = section ? section : elf_find_section(elf, ".data.rel.ro.gopclntab");
    const Elf_Data *data = elf_getdata(section, NULL);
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
                               .functions = part_from(whole, header[FUNCTIONS]),
                               .is_from_1_20 = word_at(whole, 0) == MAGIC_1_20};
    uint64_t address = elf64_getshdr(section)->sh_addr;
    table->function_data =
        find_function_data(elf, (uint64_t[]){address, address + header[NAMES]}, table->is_from_1_20);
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
                                     .unit = word_at(fields, FIELD_UNIT),
                                     .fields = fields};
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

struct call_run {
    uint64_t start, end;
    uint32_t call; /* Counted from 1; 0 for the function's own code. */
};

/* Returns how many calls the runs name. */
static uint32_t read_call_runs(const struct go_table *table, const struct go_function *function,
                               uint32_t offset, GArray *out)
{
    struct value_runs runs = {part_from(table->runs, offset), UINT32_MAX, function->start, false};
    uint32_t count = 0;
    for (uint64_t at = function->start;
         at < function->end && runs_reach(&runs, at) && runs.value + 1 <= MAX_CALLS; at = runs.end) {
        g_array_append_vals(out, &(struct call_run){at, MIN(runs.end, function->end), runs.value + 1}, 1);
        count = MAX(count, runs.value + 1);
    }
    return count;
}

static int compare_with_run(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct call_run *run = item;
    return (address >= run->end) - (address < run->start);
}

/* False if it is damaged. */
static bool read_call(const struct go_table *table, const struct go_function *function, struct cursor entries,
                      const GArray *runs, GArray *calls)
{
    uint64_t first = calls->len * (table->is_from_1_20 ? UINT64_C(4) : 5) + (table->is_from_1_20 ? 1 : 3);
    struct go_call call = {.name = string_at(table->names, word_at(entries, first)),
                           .site = function->start + word_at(entries, first + 1)};
    const struct call_run *run = bsearch(&call.site, runs->data, runs->len, sizeof *run, compare_with_run);
    if (!*call.name || !run || run->call > calls->len)
        return false;
    call.parent = run->call;
    g_array_append_val(calls, call);
    return true;
}

static void add_run(GArray *calls, const struct call_run *run)
{
    for (uint32_t number = run->call, depth = 0; number && depth < MAX_CALL_DEPTH; depth++) {
        struct go_call *call = &g_array_index(calls, struct go_call, number - 1);
        call->ranges = call->ranges ? call->ranges : g_array_new(false, false, sizeof(uint64_t));
        guint count = call->ranges->len;
        if (count && g_array_index(call->ranges, uint64_t, count - 1) == run->start)
            g_array_index(call->ranges, uint64_t, count - 1) = run->end;
        else
            g_array_append_vals(call->ranges, ((uint64_t[]){run->start, run->end}), 2);
        number = call->parent;
    }
}

static void clear_call(void *call)
{
    g_clear_pointer(&((struct go_call *)call)->ranges, g_array_unref);
}

GArray *go_table_calls(const struct go_table *table, const struct go_function *function, uint32_t *first)
{
    GArray *calls = g_array_new(false, false, sizeof(struct go_call));
    g_array_set_clear_func(calls, clear_call);
    *first = 0;
    uint64_t tail = FIELDS + (table->is_from_1_20 ? 2 : 1);
    uint32_t run_count = word_at(function->fields, FIELD_RUN_COUNT);
    uint32_t data_count = word_at(function->fields, tail - 1) >> 24;
    uint32_t offset = word_at(function->fields, tail + RUNS_OF_CALLS);
    if (!table->function_data.at || run_count <= RUNS_OF_CALLS || data_count <= DATA_OF_CALLS || !offset)
        return calls;
    struct cursor entries =
        part_from(table->function_data, word_at(function->fields, tail + run_count + DATA_OF_CALLS));
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(struct call_run));
    for (uint32_t count = read_call_runs(table, function, offset, runs); calls->len < count;)
        if (!read_call(table, function, entries, runs, calls))
            return g_array_set_size(calls, 0);
    for (guint i = 0; i < runs->len; i++)
        add_run(calls, &g_array_index(runs, struct call_run, i));
    struct go_call *all = (struct go_call *)calls->data;
    for (uint32_t i = calls->len; i-- > 0;) {
        uint32_t *head = all[i].parent ? &all[all[i].parent - 1].first_child : first;
        all[i].next_sibling = *head;
        *head = i + 1;
    }
    return calls;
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

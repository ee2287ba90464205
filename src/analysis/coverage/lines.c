/* lines.c: a line may have many copies: one in each instance of a template, and each place where it is
 * inlined. A copy ran as often as its busiest instruction, and the line as often as its copies together. */
#include "analysis/coverage/lines.h"

#include <string.h>

#include "symbols/dwarf_units.h"

/* Some code of a line. */
struct line_part {
    struct source_file *file;
    uint32_t line;
    const struct scope *copy; /* NULL if the code lies outside the function that the line is from. */
    uint64_t count;
};

struct branch_point {
    struct source_file *file;
    struct covered_branch counts;
    const struct scope *function; /* The function that holds the code, not an inlined one. */
    uint16_t operation;
};

/* For one compilation unit at a time. */
struct line_reader {
    const struct binary *binary;
    const struct module_file *file;
    struct dwarf_units *units;
    struct source_files *out;
    bool with_branches;

    size_t unit;
    GArray *lines, *scopes;
    GArray *parts, *branches;
    struct map64 loops_to_entry; /* By function: jumps from inside it to its first instruction. */
};

#define COMPARE(a, b) (((uintptr_t)(a) > (uintptr_t)(b)) - ((uintptr_t)(a) < (uintptr_t)(b)))

/* Every unit that uses an inline function describes the one copy that the linker kept. */
static bool is_ours(const struct line_reader *reader, uint64_t address)
{
    size_t unit = 0;
    return dwarf_units_find(reader->units, address, &unit) && unit == reader->unit;
}

static const struct scope *scope_at(const struct line_reader *reader, uint64_t address)
{
    const struct scope_span *found = spans_find(reader->scopes, address);
    return found ? found->scope : NULL;
}

static const struct scope *real_function(const struct scope *scope)
{
    while (scope && scope->caller)
        scope = scope->caller;
    return scope;
}

/* Of the functions that the code lies in, the one that is declared last before the line. */
static const struct scope *copy_of(const struct scope *scope, struct source_line place)
{
    const struct scope *best = NULL;
    for (; scope; scope = scope->caller)
        if (scope->declared.file == place.file && scope->declared.line <= place.line &&
            (!best || scope->declared.line > best->declared.line))
            best = scope;
    return best;
}

static bool is_same_place(struct source_line a, struct source_line b)
{
    return a.file == b.file && a.line == b.line;
}

/* A function that the compiler made up borrows a line for its own work: an implicit constructor that of its
 * class, a file's initialiser the file's last. */
static bool is_borrowed(const struct line_reader *reader, const struct scope *scope, struct source_line place)
{
    const struct line_span *first =
        scope && scope->is_artificial ? spans_find(reader->lines, scope->entry) : NULL;
    return first && is_same_place(first->place, place);
}

static void read_code(struct line_reader *reader, const struct line_span *span, struct line_part part,
                      const struct scope *function)
{
    struct code_step step = code_step_before(reader->file, span->span.start, span->span.end);
    while (code_step_next(&step)) {
        if (!step.outline.target)
            continue;
        struct execution ran = binary_execution(reader->binary, step.address);
        if (function && step.outline.target == function->entry && ran.taken)
            *map64_at(&reader->loops_to_entry, function->entry) += ran.taken;
        if (!step.outline.is_branch)
            continue;
        struct branch_point point = {
            part.file, {part.line, ran.taken, ran.count - ran.taken}, function, step.outline.operation};
        g_array_append_val(reader->branches, point);
        part.count = ran.count;
        g_array_append_val(reader->parts, part);
    }
}

static void read_spans(struct line_reader *reader)
{
    struct source_line statement = {0};
    for (guint i = 0; i < reader->lines->len; i++) {
        const struct line_span *span = &g_array_index(reader->lines, struct line_span, i);
        /* Other code may have been moved here from its line, and run although the line did not. */
        if (span->is_statement || !is_same_place(statement, span->place))
            statement = span->is_statement ? span->place : (struct source_line){0};
        struct source_file *file =
            source_files_get(reader->out, span->place.file, reader->file->built_unix_s);
        if (!file || !is_ours(reader, span->span.start))
            continue;
        const struct scope *scope = scope_at(reader, span->span.start);
        if (is_borrowed(reader, scope, span->place))
            continue;
        struct line_part part = {
            file, span->place.line, copy_of(scope, span->place),
            binary_peak(reader->binary, span->span.start, MAX(span->span.end, span->span.start + 1))};
        if (statement.file)
            g_array_append_val(reader->parts, part);
        if (reader->with_branches)
            read_code(reader, span, part, real_function(scope));
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct line_part *a = left;
    const struct line_part *b = right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    if (a->line != b->line)
        return COMPARE(a->line, b->line);
    return a->copy != b->copy ? COMPARE(a->copy, b->copy) : (a->count < b->count) - (a->count > b->count);
}

static void add_lines(GArray *parts)
{
    g_array_sort(parts, compare_parts);
    const struct line_part *all = (const struct line_part *)parts->data;
    for (size_t first = 0, next = 0; first < parts->len; first = next) {
        uint64_t copies = 0;
        for (; next < parts->len && all[next].file == all[first].file && all[next].line == all[first].line;
             next++)
            if (all[next].copy && (next == first || all[next].copy != all[next - 1].copy))
                copies += all[next].count;
        /* Code outside any copy sorts first. It may be a stray part of one, so it is not added. */
        source_file_add_line(all[first].file,
                             (struct covered_line){all[first].line, MAX(copies, all[first].count)});
    }
}

static int compare_points(const void *left, const void *right)
{
    const struct branch_point *a = left;
    const struct branch_point *b = right;
    if (a->file != b->file)
        return COMPARE(a->file, b->file);
    if (a->counts.line != b->counts.line)
        return COMPARE(a->counts.line, b->counts.line);
    uint64_t a_entry = a->function ? a->function->entry : 0;
    uint64_t b_entry = b->function ? b->function->entry : 0;
    return (a_entry > b_entry) - (a_entry < b_entry);
}

static uint64_t mix(uint64_t key, uint64_t value)
{
    key = (key ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 29;
}

/* Branches of different binaries are the same if their line has the same row of branch instructions, in a
 * function of the same name. Otherwise "taken" might mean the opposite. */
static void add_branches(GArray *points)
{
    g_array_sort(points, compare_points);
    const struct branch_point *all = (const struct branch_point *)points->data;
    for (size_t first = 0, next = 0; first < points->len; first = next) {
        const struct scope *function = all[first].function;
        uint64_t key = mix(0, (uint64_t)all[first].counts.line << 32 |
                                  g_quark_from_string(function ? function->name : NULL));
        for (; next < points->len && compare_points(&all[first], &all[next]) == 0; next++)
            key = mix(key, all[next].operation);
        for (size_t i = first; i < next; i++)
            source_file_add_branch(all[i].file, mix(key, i - first), all[i].counts);
    }
}

/* `peak` is the count of the copy's busiest instruction. */
static void add_function(const struct line_reader *reader, const struct scope *scope, uint64_t peak)
{
    struct source_line place = scope->declared;
    const struct line_span *first = place.file ? NULL : spans_find(reader->lines, scope->entry);
    place = first ? first->place : place; /* gcc declares no line for a lambda. */
    struct source_file *file = source_files_get(reader->out, place.file, reader->file->built_unix_s);
    if (!file)
        return;
    const char *symbol = scope->caller ? NULL : binary_function_at(reader->binary, scope->entry);
    uint64_t count = binary_execution(reader->binary, scope->entry).count;
    count -= scope->caller ? 0 : MIN(count, map64_get(&reader->loops_to_entry, scope->entry));
    /* A selection may start inside a function; and an inlined copy has several ways in. */
    count = MAX(count, peak > 0);
    /* gcc gives C++ functions that are local to a file only their bare names. */
    bool is_better = symbol && g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(scope->name, "_Z");
    g_autofree char *better = is_better ? g_strndup(symbol, strcspn(symbol, ".")) : NULL;
    source_file_add_function(
        file, (struct covered_function){.name = scope->name, .line = place.line, .count = count}, better);
}

/* gcc may split a function in two; the call of the second half is no new call of the function. */
static bool is_second_half(const struct line_reader *reader, const struct scope *scope)
{
    const char *symbol = scope->caller ? NULL : binary_function_at(reader->binary, scope->entry);
    return (symbol && strstr(symbol, ".part.")) ||
           (scope->caller && is_same_place(scope->called, scope->declared) &&
            is_same_place(scope->caller->declared, scope->declared) &&
            g_strcmp0(scope->caller->name, scope->name) == 0);
}

static void add_functions(const struct line_reader *reader)
{
    struct map64 peaks = {0}; /* By scope, plus 1. */
    g_autoptr(GPtrArray) scopes = g_ptr_array_new();
    for (guint i = 0; i < reader->scopes->len; i++) {
        const struct scope_span *span = &g_array_index(reader->scopes, struct scope_span, i);
        if (!span->scope->name || span->scope->is_artificial || !is_ours(reader, span->span.start))
            continue;
        uint64_t *peak = map64_at(&peaks, (uintptr_t)span->scope);
        if (*peak == 0)
            g_ptr_array_add(scopes, (void *)span->scope);
        uint64_t here = binary_peak(reader->binary, span->span.start, span->span.end) + 1;
        *peak = MAX(*peak, here);
    }
    for (guint i = 0; i < scopes->len; i++)
        if (!is_second_half(reader, scopes->pdata[i]))
            add_function(reader, scopes->pdata[i], map64_get(&peaks, (uintptr_t)scopes->pdata[i]) - 1);
    map64_clear(&peaks);
}

static bool lacks_main(const struct binary *binary, const struct dwarf_units *units)
{
    for (guint i = 0; i < binary->functions->len; i++) {
        const struct symbol *symbol = &g_array_index(binary->functions, struct symbol, i);
        if (g_str_equal(symbol->name, "main"))
            return !dwarf_units_find(units, symbol->address, &(size_t){0});
    }
    return false;
}

enum lines_found lines_cover(const struct binary *binary, const struct module_file *file, bool with_branches,
                             struct source_files *out)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct line_part));
    g_autoptr(GArray) branches = g_array_new(false, false, sizeof(struct branch_point));
    struct line_reader reader = {binary,        file,           dwarf_units_new(file), out,
                                 with_branches, .parts = parts, .branches = branches};
    bool has_lines = false;
    for (; reader.unit < dwarf_units_count(reader.units); reader.unit++) {
        reader.lines = dwarf_units_lines(reader.units, reader.unit);
        reader.scopes = dwarf_units_scopes(reader.units, reader.unit);
        has_lines |= reader.lines->len > 0;
        read_spans(&reader);
        add_lines(parts);
        add_branches(branches);
        add_functions(&reader);
        g_array_set_size(parts, 0);
        g_array_set_size(branches, 0);
    }
    map64_clear(&reader.loops_to_entry);
    enum lines_found found = !has_lines                         ? LINES_NONE
                             : lacks_main(binary, reader.units) ? LINES_BUT_FOR_MAIN
                                                                : LINES_FOUND;
    dwarf_units_free(reader.units);
    return found;
}

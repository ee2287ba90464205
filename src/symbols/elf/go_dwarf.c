/* go_dwarf.c: writes one compilation unit of DWARF 4. */
#include "symbols/elf/go_dwarf.h"

#include <dwarf.h>

#include "base/map64.h"
#include "symbols/elf/go_table.h"

enum { DWARF_VERSION = 4, ABBREVIATION_UNIT = 1, ABBREVIATION_FUNCTION, ABBREVIATION_CALL };
enum { MAX_CALL_DEPTH = 100 };
enum { SECTION_NAMES = 1, SECTION_ABBREVIATIONS, SECTION_INFO, SECTION_LINES, SECTION_RANGES, SECTIONS };

struct go_unit {
    struct buffer functions, files, program, ranges;
    struct map64 file_numbers; /* By the address of the name. */
    uint64_t start, end;
};

#define PUT(buffer, type, value) buffer_put(buffer, &(type){(type)(value)}, sizeof(type))

static uint64_t file_number(struct go_unit *unit, const char *path)
{
    uint64_t *number = map64_at(&unit->file_numbers, (uintptr_t)path);
    if (!*number) {
        *number = unit->file_numbers.count;
        buffer_put_string(&unit->files, path);
        buffer_put(&unit->files, (uint8_t[3]){0}, 3); /* No folder, time or size. */
    }
    return *number;
}

static void put_signed_leb128(struct buffer *out, int64_t value)
{
    for (; value < -64 || value > 63; value >>= 7)
        buffer_put_byte(out, (uint8_t)(value | 0x80));
    buffer_put_byte(out, value & 0x7f);
}

static void put_advance(struct buffer *out, uint64_t size_bytes)
{
    buffer_put_byte(out, DW_LNS_advance_pc);
    buffer_put_number(out, size_bytes);
}

static void put_sequence(struct go_unit *unit, const struct go_line *lines, size_t count)
{
    struct buffer *out = &unit->program;
    buffer_put(out, (uint8_t[]){0, 1 + sizeof(uint64_t), DW_LNE_set_address}, 3);
    PUT(out, uint64_t, lines->start);
    for (size_t i = 0; i < count; i++) {
        buffer_put_byte(out, DW_LNS_set_file);
        buffer_put_number(out, file_number(unit, lines[i].file));
        buffer_put_byte(out, DW_LNS_advance_line);
        put_signed_leb128(out, (int64_t)lines[i].line - (i ? lines[i - 1].line : 1));
        buffer_put_byte(out, DW_LNS_copy);
        put_advance(out, (i + 1 < count ? lines[i + 1].start : lines[i].end) - lines[i].start);
    }
    buffer_put(out, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
}

static int compare_with_line(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct go_line *line = item;
    return (address >= line->end) - (address < line->start);
}

/* Writes the call `number` and those that follow it, and ends their list. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static void put_calls(struct go_unit *unit, const GArray *calls, uint32_t number, const GArray *lines,
                      unsigned depth)
{
    struct buffer *out = &unit->functions;
    while (number && depth < MAX_CALL_DEPTH) {
        const struct go_call *call = &g_array_index(calls, struct go_call, number - 1);
        const struct go_line *site =
            bsearch(&call->site, lines->data, lines->len, sizeof *site, compare_with_line);
        number = call->next_sibling;
        if (!call->ranges || !site)
            continue;
        buffer_put_number(out, ABBREVIATION_CALL);
        buffer_put_string(out, call->name);
        PUT(out, uint32_t, unit->ranges.size);
        buffer_put_number(out, file_number(unit, site->file));
        buffer_put_number(out, site->line);
        buffer_put(&unit->ranges, (uint64_t[]){UINT64_MAX, 0}, sizeof(uint64_t[2])); /* They count from 0. */
        buffer_put(&unit->ranges, call->ranges->data, call->ranges->len * sizeof(uint64_t));
        buffer_put(&unit->ranges, (uint64_t[2]){0}, sizeof(uint64_t[2]));
        put_calls(unit, calls, call->first_child, lines, depth + 1);
    }
    buffer_put_byte(out, 0);
}

static void add_function(struct go_unit *unit, const struct go_function *function,
                         const struct go_line *lines, size_t count)
{
    put_sequence(unit, lines, count);
    buffer_put_number(&unit->functions, ABBREVIATION_FUNCTION);
    buffer_put_string(&unit->functions, function->name);
    PUT(&unit->functions, uint64_t, function->start);
    PUT(&unit->functions, uint64_t, lines[count - 1].end);
    buffer_put_number(&unit->functions, file_number(unit, lines->file));
    buffer_put_number(&unit->functions, lines->line);
    unit->start = MIN(unit->start, function->start);
    unit->end = MAX(unit->end, function->end);
}

static void put_abbreviations(struct buffer *out)
{
    static const uint8_t unit[][2] = {{DW_TAG_compile_unit, DW_CHILDREN_yes}, {DW_AT_language, DW_FORM_data1},
                                      {DW_AT_stmt_list, DW_FORM_sec_offset},  {DW_AT_low_pc, DW_FORM_addr},
                                      {DW_AT_high_pc, DW_FORM_addr},          {0, 0}};
    static const uint8_t function[][2] = {{DW_TAG_subprogram, DW_CHILDREN_yes},
                                          {DW_AT_name, DW_FORM_string},
                                          {DW_AT_low_pc, DW_FORM_addr},
                                          {DW_AT_high_pc, DW_FORM_addr},
                                          {DW_AT_decl_file, DW_FORM_udata},
                                          {DW_AT_decl_line, DW_FORM_udata},
                                          {0, 0}};
    static const uint8_t call[][2] = {{DW_TAG_inlined_subroutine, DW_CHILDREN_yes},
                                      {DW_AT_name, DW_FORM_string},
                                      {DW_AT_ranges, DW_FORM_sec_offset},
                                      {DW_AT_call_file, DW_FORM_udata},
                                      {DW_AT_call_line, DW_FORM_udata},
                                      {0, 0}};
    buffer_put_number(out, ABBREVIATION_CALL);
    buffer_put(out, call, sizeof call);
    buffer_put_number(out, ABBREVIATION_UNIT);
    buffer_put(out, unit, sizeof unit);
    buffer_put_number(out, ABBREVIATION_FUNCTION);
    buffer_put(out, function, sizeof function);
    buffer_put_byte(out, 0);
}

/* Returns the place of the length, which end_unit fills in. */
static size_t begin_unit(struct buffer *out)
{
    size_t start = out->size;
    PUT(out, uint32_t, 0);
    PUT(out, uint16_t, DWARF_VERSION);
    return start;
}

static void end_unit(struct buffer *out, size_t start)
{
    store_u32(out->bytes + start, (uint32_t)(out->size - start - sizeof(uint32_t)));
}

static void put_info(struct buffer *out, const struct go_unit *unit)
{
    size_t start = begin_unit(out);
    PUT(out, uint32_t, 0); /* The offset of the abbreviations. */
    buffer_put(out, (uint8_t[]){sizeof(uint64_t), ABBREVIATION_UNIT, DW_LANG_Go}, 3);
    PUT(out, uint32_t, 0); /* That of the lines. */
    PUT(out, uint64_t, unit->start);
    PUT(out, uint64_t, unit->end);
    buffer_put(out, unit->functions.bytes, unit->functions.size);
    buffer_put_byte(out, 0);
    end_unit(out, start);
}

static void put_lines(struct buffer *out, const struct go_unit *unit)
{
    static const struct {
        uint8_t instruction_bytes, operations, is_statement, line_base, line_range, opcode_base;
        uint8_t operand_counts[DW_LNS_set_isa], end_of_folders;
    } header = {1, 1, true, 0, 1, DW_LNS_set_isa + 1, {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1}, 0};
    size_t start = begin_unit(out);
    PUT(out, uint32_t, sizeof header + unit->files.size + 1);
    buffer_put(out, &header, sizeof header);
    buffer_put(out, unit->files.bytes, unit->files.size);
    buffer_put_byte(out, 0);
    buffer_put(out, unit->program.bytes, unit->program.size);
    end_unit(out, start);
}

static struct buffer make_file(const Elf64_Ehdr *program, const struct go_unit *unit)
{
    static const char *const names[SECTIONS] = {
        "", ".shstrtab", ".debug_abbrev", ".debug_info", ".debug_line", ".debug_ranges"};
    struct {
        Elf64_Ehdr file;
        Elf64_Shdr sections[SECTIONS];
    } headers = {.file = *program};
    headers.file.e_phoff = headers.file.e_phnum = 0;
    headers.file.e_shoff = sizeof headers.file;
    headers.file.e_shnum = SECTIONS;
    headers.file.e_shstrndx = SECTION_NAMES;

    struct buffer out = {0};
    buffer_put(&out, &headers, sizeof headers);
    size_t starts[SECTIONS + 1] = {[SECTION_NAMES] = out.size};
    for (unsigned i = 0; i < SECTIONS; i++) {
        headers.sections[i].sh_name = (uint32_t)(out.size - sizeof headers);
        buffer_put_string(&out, names[i]);
    }
    starts[SECTION_ABBREVIATIONS] = out.size;
    put_abbreviations(&out);
    starts[SECTION_INFO] = out.size;
    put_info(&out, unit);
    starts[SECTION_LINES] = out.size;
    put_lines(&out, unit);
    starts[SECTION_RANGES] = out.size;
    if (unit->ranges.size)
        buffer_put(&out, unit->ranges.bytes, unit->ranges.size);
    starts[SECTIONS] = out.size;
    for (unsigned i = SECTION_NAMES; i < SECTIONS; i++) {
        headers.sections[i].sh_type = i == SECTION_NAMES ? SHT_STRTAB : SHT_PROGBITS;
        headers.sections[i].sh_offset = starts[i];
        headers.sections[i].sh_size = starts[i + 1] - starts[i];
    }
    memcpy(out.bytes, &headers, sizeof headers);
    return out;
}

char *go_dwarf_make(Elf *elf, size_t *size_bytes)
{
    struct go_table table;
    if (!go_table_open(elf, &table))
        return NULL;
    struct go_unit unit = {.start = UINT64_MAX};
    g_autoptr(GArray) lines = g_array_new(false, false, sizeof(struct go_line));
    for (uint64_t i = 0; i < table.function_count; i++) {
        struct go_function function;
        if (!go_table_function(&table, i, &function))
            continue;
        go_table_lines(&table, &function, lines);
        if (lines->len == 0)
            continue;
        add_function(&unit, &function, (const struct go_line *)lines->data, lines->len);
        uint32_t first = 0;
        g_autoptr(GArray) calls = go_table_calls(&table, &function, &first);
        put_calls(&unit, calls, first, lines, 0);
    }
    struct buffer file = unit.end ? make_file(elf64_getehdr(elf), &unit) : (struct buffer){0};
    buffer_free(&unit.functions);
    buffer_free(&unit.files);
    buffer_free(&unit.program);
    buffer_free(&unit.ranges);
    map64_clear(&unit.file_numbers);
    *size_bytes = file.size;
    return (char *)file.bytes;
}

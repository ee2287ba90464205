/* dwarf_package.c: each section of a package holds a part for each unit, and an index says where. To read a
 * unit, the sections' data is narrowed to its parts, so that libdw sees a .dwo file. The formats are those of
 * DWARF 5 (sections 7.3.5 and 7.25), and of the GNU extension to DWARF 4. */
#include "symbols/elf/dwarf_package.h"

#include <dwarf.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/map64.h"
#include "symbols/elf/debug_file.h"

enum { PART_INFO, PART_ABBREVIATIONS, PART_STRING_OFFSETS, PART_RANGE_LISTS, PARTS };

static const struct {
    const char *section;
    uint32_t
        column; /* Its DW_SECT number. In version 2 of the index, 8 is a section that is not used here. */
} part_names[PARTS] = {
    {".debug_info.dwo", 1},
    {".debug_abbrev.dwo", 3},
    {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8},
};

enum { RANGE_LISTS_HEADER_BYTES = 12 };

struct dwarf_package {
    int fd;
    Elf *elf;
    struct package_part {
        Elf_Data *data; /* NULL if the section is absent. */
        struct cursor whole, selected;
    } parts[PARTS];

    struct map64 rows; /* By a unit's id; counted from 1. */
    uint32_t column_count;
    struct cursor columns, offsets, sizes;

    /* Of the selected unit. */
    Dwarf *dwarf;
    Dwarf_Half version;
    uint64_t base_address;
    struct cursor addresses, ranges; /* Its parts of the program's .debug_addr and .debug_ranges. */
};

static uint64_t take_fixed(struct cursor *in, size_t size_bytes)
{
    struct cursor field = cursor_take(in, size_bytes);
    return field.failed ? 0 : size_bytes == 4 ? load_u32(field.at) : load_u64(field.at);
}

static struct cursor cursor_from(struct cursor in, uint64_t offset)
{
    cursor_take(&in, offset);
    return in;
}

static uint32_t word_at(struct cursor table, uint64_t index)
{
    table = cursor_from(table, index * 4);
    return table.failed ? 0 : (uint32_t)take_fixed(&table, 4);
}

/* NULL if it is absent. */
static Elf_Data *section_data(Elf *elf, const char *name)
{
    Elf_Scn *section = elf_find_section(elf, name);
    if (!section || (elf64_getshdr(section)->sh_flags & SHF_COMPRESSED && elf_compress(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

static struct cursor bytes_of(const Elf_Data *data)
{
    return data ? cursor_over(data->d_buf, data->d_size) : cursor_over((const uint8_t *)"", 0);
}

static bool read_index(struct dwarf_package *package, struct cursor in)
{
    uint64_t version = take_fixed(&in, 4);
    package->column_count = (uint32_t)take_fixed(&in, 4);
    uint64_t unit_count = take_fixed(&in, 4);
    uint64_t slot_count = take_fixed(&in, 4);
    struct cursor ids = cursor_take(&in, slot_count * 8);
    struct cursor rows = cursor_take(&in, slot_count * 4);
    package->columns = cursor_take(&in, package->column_count * UINT64_C(4));
    package->offsets = cursor_take(&in, unit_count * cursor_left(&package->columns));
    package->sizes = cursor_take(&in, cursor_left(&package->offsets));
    if (in.failed || (version != 2 && version != 5))
        return false;
    for (uint64_t slot = 0; slot < slot_count; slot++) {
        uint64_t id = take_fixed(&ids, 8);
        uint64_t row = take_fixed(&rows, 4);
        if (row && row <= unit_count)
            *map64_at(&package->rows, id) = row;
    }
    return true;
}

struct dwarf_package *dwarf_package_open(int fd)
{
    if (fd < 0)
        return NULL;
    struct dwarf_package *package = g_new0(struct dwarf_package, 1);
    package->fd = fd;
    package->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!read_index(package, bytes_of(section_data(package->elf, ".debug_cu_index")))) {
        dwarf_package_close(package);
        return NULL;
    }
    for (size_t i = 0; i < PARTS; i++) {
        package->parts[i].data = section_data(package->elf, part_names[i].section);
        package->parts[i].whole = bytes_of(package->parts[i].data);
    }
    /* A .dwo file has none of these. Without their names, libdw passes over them. */
    static const char *const hidden[] = {".debug_cu_index", ".debug_tu_index", ".debug_types.dwo"};
    for (size_t i = 0; i < G_N_ELEMENTS(hidden); i++) {
        Elf64_Shdr *header = elf64_getshdr(elf_find_section(package->elf, hidden[i]));
        if (header)
            header->sh_name = 0;
    }
    return package;
}

static void show_part(struct package_part *part, struct cursor bytes)
{
    part->selected = bytes;
    if (part->data) {
        part->data->d_buf = (void *)bytes.at;
        part->data->d_size = cursor_left(&bytes);
    }
}

void dwarf_package_close(struct dwarf_package *package)
{
    if (!package)
        return;
    dwarf_end(package->dwarf);
    for (size_t i = 0; i < PARTS; i++) /* libelf frees what it handed out. */
        show_part(&package->parts[i], package->parts[i].whole);
    elf_end(package->elf);
    close(package->fd);
    map64_clear(&package->rows);
    g_free(package);
}

static void narrow_parts(struct dwarf_package *package, uint64_t row)
{
    for (size_t i = 0; i < PARTS; i++) {
        uint32_t column = 0;
        while (column < package->column_count && word_at(package->columns, column) != part_names[i].column)
            column++;
        uint64_t cell = row * package->column_count + column;
        struct cursor rest = cursor_from(package->parts[i].whole, word_at(package->offsets, cell));
        bool is_there = column < package->column_count && !rest.failed;
        show_part(&package->parts[i], cursor_take(&rest, is_there ? word_at(package->sizes, cell) : 0));
    }
}

/* The rest of a section of the program, from the offset that one of the skeleton's attributes holds. */
static struct cursor skeleton_part(Dwarf_Die *skeleton, const char *section, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    dwarf_formudata(dwarf_attr(skeleton, attribute_name, &attribute), &offset);
    return cursor_from(bytes_of(section_data(dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)), section)),
                       offset);
}

bool dwarf_package_select(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(skeleton->cu, &package->version, NULL, NULL, NULL, &id, NULL, NULL);
    uint64_t row = map64_get(&package->rows, id);
    if (!row)
        return false;
    dwarf_end(g_steal_pointer(&package->dwarf));
    narrow_parts(package, row - 1);
    package->addresses =
        skeleton_part(skeleton, ".debug_addr", package->version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base);
    package->ranges = skeleton_part(skeleton, ".debug_ranges", DW_AT_GNU_ranges_base);
    if (dwarf_lowpc(skeleton, &package->base_address) != 0)
        package->base_address = 0;

    package->dwarf = dwarf_begin_elf(package->elf, DWARF_C_READ, NULL);
    for (Dwarf_CU *at = NULL; dwarf_get_units(package->dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_tag(unit) == DW_TAG_compile_unit)
            return true;
    return false;
}

static uint64_t address_at(const struct dwarf_package *package, uint64_t index)
{
    struct cursor in = cursor_from(package->addresses, MIN(index, UINT32_MAX) * 8);
    return in.failed ? 0 : take_fixed(&in, 8);
}

/* The bytes of an attribute's value, and what follows them in the unit. */
static struct cursor value_of(const struct dwarf_package *package, const Dwarf_Attribute *attribute)
{
    struct cursor unit = package->parts[PART_INFO].selected;
    return cursor_from(unit, (uintptr_t)attribute->valp - (uintptr_t)unit.at);
}

bool dwarf_package_address(const struct dwarf_package *package, Dwarf_Die *die, unsigned attribute_name,
                           uint64_t *address)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, attribute_name, &attribute))
        return false;
    struct cursor in = value_of(package, &attribute);
    uint64_t index = 0;
    if (attribute.form == DW_FORM_addrx || attribute.form == DW_FORM_GNU_addr_index)
        index = cursor_number(&in);
    else if (attribute.form >= DW_FORM_addrx1 && attribute.form <= DW_FORM_addrx4)
        for (unsigned i = 0; i <= attribute.form - DW_FORM_addrx1; i++)
            index |= (uint64_t)cursor_byte(&in) << 8 * i;
    else
        return false;
    *address = address_at(package, index);
    return !in.failed;
}

static void add_range(GArray *ranges, uint64_t start, uint64_t end)
{
    g_array_append_vals(ranges, &(struct address_range){start, end}, 1);
}

/* DWARF 4. */
static void read_range_pairs(const struct dwarf_package *package, struct cursor in, GArray *ranges)
{
    for (uint64_t base = package->base_address;;) {
        uint64_t start = take_fixed(&in, 8);
        uint64_t end = take_fixed(&in, 8);
        if (in.failed || (start == 0 && end == 0))
            return;
        if (start == UINT64_MAX)
            base = end;
        else
            add_range(ranges, base + start, base + end);
    }
}

/* DWARF 5. A split unit has no relocations, and so none of the entries that hold an address itself. */
static void read_range_list(const struct dwarf_package *package, struct cursor in, GArray *ranges)
{
    for (uint64_t base = package->base_address;;) {
        uint8_t kind = cursor_byte(&in);
        uint64_t first = cursor_number(&in);
        uint64_t second = kind == DW_RLE_base_addressx ? 0 : cursor_number(&in);
        if (in.failed)
            return;
        if (kind == DW_RLE_base_addressx)
            base = address_at(package, first);
        else if (kind == DW_RLE_startx_endx)
            add_range(ranges, address_at(package, first), address_at(package, second));
        else if (kind == DW_RLE_startx_length)
            add_range(ranges, address_at(package, first), address_at(package, first) + second);
        else if (kind == DW_RLE_offset_pair)
            add_range(ranges, base + first, base + second);
        else
            return;
    }
}

static void read_ranges(const struct dwarf_package *package, const Dwarf_Attribute *attribute, GArray *ranges)
{
    struct cursor value = value_of(package, attribute);
    struct cursor lists = package->parts[PART_RANGE_LISTS].selected;
    if (package->version < 5) {
        read_range_pairs(package, cursor_from(package->ranges, take_fixed(&value, 4)), ranges);
    } else if (attribute->form == DW_FORM_rnglistx) {
        struct cursor table = cursor_from(lists, RANGE_LISTS_HEADER_BYTES);
        read_range_list(package, cursor_from(table, word_at(table, (uint32_t)cursor_number(&value))), ranges);
    } else {
        read_range_list(package, cursor_from(lists, take_fixed(&value, 4)), ranges);
    }
}

void dwarf_package_ranges(const struct dwarf_package *package, Dwarf_Die *die, GArray *ranges)
{
    Dwarf_Attribute attribute;
    uint64_t start = 0;
    uint64_t end = 0;
    if (dwarf_attr(die, DW_AT_ranges, &attribute))
        read_ranges(package, &attribute, ranges);
    else if (!dwarf_package_address(package, die, DW_AT_low_pc, &start))
        return;
    else if (dwarf_package_address(package, die, DW_AT_high_pc, &end))
        add_range(ranges, start, end);
    else if (dwarf_formudata(dwarf_attr(die, DW_AT_high_pc, &attribute), &end) == 0)
        add_range(ranges, start, start + end);
}

/* landing_pads.c: an entry of .eh_frame whose CIE has the augmentation L points to a table in
 * .gcc_except_table. That lists the function's calls, each with its landing pad and its first action. */
#include "symbols/landing_pads.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/bytes.h"
#include "symbols/elf/debug_file.h"

struct loaded_section {
    Elf_Data *data; /* NULL if it is absent. */
    uint64_t address;
};

static struct loaded_section find_section(Elf *elf, const char *name)
{
    Elf_Scn *section = elf_find_section(elf, name);
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? (struct loaded_section){data, elf64_getshdr(section)->sh_addr}
                               : (struct loaded_section){0};
}

/* A value in one of the DW_EH_PE encodings. 0 stays 0, which means none. */
static uint64_t read_encoded(struct cursor *in, uint8_t encoding, struct loaded_section section)
{
    uint64_t here = section.address + (uint64_t)(in->at - (const uint8_t *)section.data->d_buf);
    uint8_t format = encoding & 0x0f;
    uint64_t value = 0;
    if (format == DW_EH_PE_uleb128) {
        value = cursor_number(in);
    } else if (format == DW_EH_PE_udata4 || format == DW_EH_PE_sdata4) {
        struct cursor field = cursor_take(in, 4);
        value = field.failed ? 0 : load_u32(field.at);
        value = format == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
    } else {
        struct cursor field = cursor_take(in, 8);
        in->failed |= format != DW_EH_PE_absptr && format != DW_EH_PE_udata8 && format != DW_EH_PE_sdata8;
        value = in->failed ? 0 : load_u64(field.at);
    }
    return value && (encoding & 0x70) == DW_EH_PE_pcrel ? here + value : value;
}

static void read_table(struct loaded_section tables, uint64_t address, uint64_t function, struct map64 *pads)
{
    struct cursor in = cursor_over(tables.data->d_buf, tables.data->d_size);
    cursor_take(&in, address - tables.address);
    if (in.failed)
        return;
    uint8_t encoding = cursor_byte(&in);
    uint64_t base = encoding == DW_EH_PE_omit ? function : read_encoded(&in, encoding, tables);
    if (cursor_byte(&in) != DW_EH_PE_omit)
        cursor_number(&in); /* Where the types are. */
    encoding = cursor_byte(&in);
    struct cursor calls = cursor_take(&in, cursor_number(&in));
    while (!in.failed && !calls.failed && cursor_left(&calls) > 0) {
        read_encoded(&calls, encoding, tables); /* The start of the calls, and their length. */
        read_encoded(&calls, encoding, tables);
        uint64_t pad = read_encoded(&calls, encoding, tables);
        uint64_t kind = cursor_number(&calls) ? PAD_CATCHES : PAD_CLEANS;
        if (pad && !calls.failed) {
            uint64_t *known = map64_at(pads, base + pad);
            *known = MAX(*known, kind);
        }
    }
}

struct encodings {
    uint8_t function, table;
};

static struct encodings read_encodings(const Dwarf_CIE *cie, struct loaded_section frames)
{
    struct encodings found = {DW_EH_PE_absptr, DW_EH_PE_omit};
    if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
        return found;
    struct cursor in = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation + 1; *letter; letter++) {
        if (*letter == 'P')
            read_encoded(&in, cursor_byte(&in), frames);
        else if (*letter == 'L')
            found.table = cursor_byte(&in);
        else if (*letter == 'R')
            found.function = cursor_byte(&in);
    }
    return found;
}

void landing_pads_read(const struct module_file *file, struct map64 *pads)
{
    struct loaded_section frames = find_section(file->main.elf, ".eh_frame");
    struct loaded_section tables = find_section(file->main.elf, ".gcc_except_table");
    if (!frames.data || !tables.data)
        return;
    const unsigned char *identity = elf64_getehdr(file->main.elf)->e_ident;
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry common;
    for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(identity, frames.data, true, at, &at, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry) ||
            dwarf_next_cfi(identity, frames.data, true, entry.fde.CIE_pointer, &next, &common) != 0 ||
            !dwarf_cfi_cie_p(&common))
            continue;
        struct encodings encodings = read_encodings(&common.cie, frames);
        if (encodings.table == DW_EH_PE_omit)
            continue;
        struct cursor in = cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
        uint64_t function = read_encoded(&in, encodings.function, frames);
        read_encoded(&in, encodings.function, frames); /* Its length, and that of the augmentation's data. */
        cursor_number(&in);
        uint64_t table = read_encoded(&in, encodings.table, frames);
        if (table && !in.failed)
            read_table(tables, table, function, pads);
    }
}

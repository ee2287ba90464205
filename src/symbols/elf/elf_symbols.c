/* elf_symbols.c: collects candidates from every table, sorts them with the best alias first, and then keeps
 * each name once. The file is untrusted: libelf checks section bounds, and this file checks indexes.
 *
 * A recorded program waits for this, so names are neither copied nor, but among aliases, looked at. */
#include "symbols/elf/elf_symbols.h"

#include <stdlib.h>
#include <string.h>

#include "arch/arch.h"
#include "base/radix_sort.h"
#include "symbols/elf/debug_file.h"

/* Reasons to like a name less than its aliases, weightiest first. */
enum {
    RANK_LABEL = 1 << 5,      /* An assembler label, with no type. */
    RANK_LOCAL = 1 << 4,      /* __GI___libc_malloc */
    RANK_UNDERSCORE = 1 << 2, /* __libc_malloc; counts twice at most. */
    RANK_WEAK = 1 << 0,       /* bcmp, for memcmp */
};

struct symbol_candidate {
    uint64_t address, size;
    const char *name;
    uint32_t room_bytes; /* To the end of its section. */
    uint8_t rank;
    bool is_function, is_ifunc;
};

struct elf_table {
    const Elf64_Sym *symbols;
    size_t count;
    char *strings;
    size_t string_bytes;
};

static void *section_items(Elf_Scn *section, size_t item_bytes, size_t *count)
{
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    *count = data && data->d_buf ? data->d_size / item_bytes : 0;
    return *count ? data->d_buf : NULL;
}

/* Empty unless `section` is a symbol table. */
static struct elf_table table_open(Elf *elf, Elf_Scn *section)
{
    struct elf_table table = {0};
    const Elf64_Shdr *header = elf64_getshdr(section);
    if (!header || (header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM) ||
        (header->sh_flags & SHF_COMPRESSED))
        return table;
    table.strings = section_items(elf_getscn(elf, header->sh_link), 1, &table.string_bytes);
    if (table.strings && table.strings[table.string_bytes - 1] == '\0')
        table.symbols = section_items(section, sizeof(Elf64_Sym), &table.count);
    return table;
}

/* Turns "memcpy@@GLIBC_2.14" into "memcpy", in libelf's copy. */
static void cut_versions(const struct elf_table *table)
{
    const char *end = table->strings + table->string_bytes;
    for (char *at = table->strings; (at = memchr(at, '@', (size_t)(end - at)));)
        *at = '\0';
}

/* NULL if there is none. */
static const char *table_name(const struct elf_table *table, size_t index)
{
    if (index >= table->count || table->symbols[index].st_name >= table->string_bytes)
        return NULL;
    const char *name = table->strings + table->symbols[index].st_name;
    return *name ? name : NULL;
}

static uint8_t rank_of(const Elf64_Sym *symbol, const char *name)
{
    unsigned binding = ELF64_ST_BIND(symbol->st_info);
    unsigned underscores = name[0] != '_' ? 0 : name[1] != '_' ? 1 : 2;
    return (uint8_t)((ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE ? RANK_LABEL : 0) +
                     (binding == STB_LOCAL ? RANK_LOCAL : 0) + underscores * RANK_UNDERSCORE +
                     (binding == STB_WEAK ? RANK_WEAK : 0));
}

static void add_table(Elf *elf, const struct elf_table *table, GArray *candidates)
{
    guint count = candidates->len;
    g_array_set_size(candidates, count + (guint)table->count);
    for (size_t i = 0; i < table->count; i++) {
        const Elf64_Sym *symbol = &table->symbols[i];
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && type != STT_NOTYPE) ||
            symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
            continue;
        const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, symbol->st_shndx));
        /* The linker's marks, such as _end, lie outside their section and name nothing. */
        if (!section || !(section->sh_flags & SHF_ALLOC) ||
            symbol->st_value - section->sh_addr >= section->sh_size)
            continue;
        const char *name = table_name(table, i);
        if (!name)
            continue;
        g_array_index(candidates, struct symbol_candidate, count++) = (struct symbol_candidate){
            .address = symbol->st_value,
            .size = symbol->st_size,
            .name = name,
            .room_bytes = (uint32_t)MIN(section->sh_addr + section->sh_size - symbol->st_value, UINT32_MAX),
            .rank = rank_of(symbol, name),
            .is_function = type == STT_NOTYPE ? section->sh_flags & SHF_EXECINSTR : type != STT_OBJECT,
            .is_ifunc = type == STT_GNU_IFUNC,
        };
    }
    g_array_set_size(candidates, count);
}

static void add_tables(Elf *elf, GArray *candidates)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        struct elf_table table = table_open(elf, section);
        if (table.count == 0)
            continue;
        cut_versions(&table);
        add_table(elf, &table, candidates);
    }
}

static int compare_candidates(const void *left, const void *right)
{
    const struct symbol_candidate *a = left;
    const struct symbol_candidate *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank - b->rank;
    size_t a_bytes = strlen(a->name);
    size_t b_bytes = strlen(b->name);
    if (a_bytes != b_bytes)
        return a_bytes < b_bytes ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void sort_candidates(GArray *candidates)
{
    struct symbol_candidate *all = (struct symbol_candidate *)candidates->data;
    radix_sort(all, candidates->len, sizeof *all);
    for (size_t first = 0, next = 0; first < candidates->len; first = next) {
        while (next < candidates->len && all[next].address == all[first].address)
            next++;
        if (next - first > 1)
            qsort(&all[first], next - first, sizeof *all, compare_candidates);
    }
}

/* The best name at exactly `address` among sorted candidates, or NULL. */
static const char *name_at(const GArray *sorted, uint64_t address)
{
    const struct symbol_candidate *all = (const struct symbol_candidate *)sorted->data;
    size_t low = 0;
    for (size_t high = sorted->len; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < sorted->len && all[low].address == address ? all[low].name : NULL;
}

/* Maps the address of each GOT slot to the name of the function it will hold. */
static void name_slots(const struct arch *arch, Elf *elf, Elf_Scn *section, uint32_t link,
                       const GArray *sorted, GHashTable *slots)
{
    struct elf_table table = table_open(elf, elf_getscn(elf, link));
    size_t count = 0;
    const Elf64_Rela *relocations = section_items(section, sizeof *relocations, &count);
    for (size_t i = 0; i < count; i++) {
        enum got_content kind = arch->got_content(ELF64_R_TYPE(relocations[i].r_info));
        const char *name = NULL;
        if (kind == GOT_RESOLVED)
            name = name_at(sorted, (uint64_t)relocations[i].r_addend);
        else if (kind == GOT_SYMBOL)
            name = table_name(&table, ELF64_R_SYM(relocations[i].r_info));
        if (name)
            g_hash_table_insert(slots, (gpointer)&relocations[i].r_offset, (gpointer)name);
    }
}

static void add_plt(const struct arch *arch, Elf_Scn *section, const Elf64_Shdr *header, GHashTable *slots,
                    GStringChunk *names, GArray *candidates)
{
    size_t size_bytes = 0;
    const uint8_t *code = section_items(section, 1, &size_bytes);
    for (size_t at = 0; at < size_bytes; at += arch->plt_entry_alignment) {
        int64_t distance = 0;
        if (!arch->is_plt_entry(code + at, size_bytes - at, &distance))
            continue;
        uint64_t slot = header->sh_addr + at + (uint64_t)distance;
        const char *function = slot ? g_hash_table_lookup(slots, &slot) : NULL;
        if (!function)
            continue;
        g_autofree char *name = g_strconcat(function, "@plt", NULL);
        struct symbol_candidate entry = {
            .address = header->sh_addr + at,
            .name = g_string_chunk_insert(names, name),
            .room_bytes = (uint32_t)(size_bytes - at),
            .is_function = true,
        };
        g_array_append_val(candidates, entry);
    }
}

static GArray *read_plt_entries(Elf *elf, const GArray *sorted, GStringChunk *names)
{
    GArray *entries = g_array_new(false, false, sizeof(struct symbol_candidate));
    const Elf64_Ehdr *file_header = elf64_getehdr(elf);
    const struct arch *arch = file_header ? arch_of_elf_machine(file_header->e_machine) : NULL;
    if (!arch)
        return entries;
    g_autoptr(GHashTable) slots = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_RELA &&
            (header->sh_flags & (SHF_ALLOC | SHF_COMPRESSED)) == SHF_ALLOC)
            name_slots(arch, elf, section, header->sh_link, sorted, slots);
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header)
            continue;
        const char *name = elf_section_name(elf, header);
        if (g_str_has_prefix(name, ".plt") || strcmp(name, ".iplt") == 0)
            add_plt(arch, section, header, slots, names, entries);
    }
    g_array_sort(entries, compare_candidates);
    return entries;
}

/* Inserting from the back moves each candidate once. */
static void merge_sorted(GArray *into, const GArray *more)
{
    size_t left = into->len;
    size_t right = more->len;
    g_array_set_size(into, into->len + more->len);
    struct symbol_candidate *all = (struct symbol_candidate *)into->data;
    while (right > 0) {
        const struct symbol_candidate *next = &g_array_index(more, struct symbol_candidate, right - 1);
        struct symbol_candidate *place = &all[left + right - 1];
        if (left > 0 && compare_candidates(&all[left - 1], next) > 0) {
            *place = all[--left];
        } else {
            *place = *next;
            right--;
        }
    }
}

/* Adds the aliases at one address. Those without a size reach to `next_address` or their section's end. */
static void add_aliases(const struct symbol_candidate *aliases, size_t count, uint64_t next_address,
                        GArray *symbols)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count && size == 0; i++)
        size = aliases[i].size;
    if (size == 0)
        size = MIN(next_address - aliases->address, aliases->room_bytes);
    for (size_t i = 0; i < count; i++) {
        const struct symbol_candidate *alias = &aliases[i];
        if (i > 0 && compare_candidates(alias - 1, alias) == 0)
            continue; /* Both the static and the dynamic table have it. */
        struct symbol symbol = {alias->address, alias->size ? alias->size : size, alias->name,
                                alias->is_function, alias->is_ifunc};
        g_array_append_val(symbols, symbol);
    }
}

GArray *elf_symbols_read(Elf *elf, Elf *debug, GStringChunk *names)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct symbol_candidate));
    add_tables(elf, candidates);
    if (debug)
        add_tables(debug, candidates);
    sort_candidates(candidates);
    g_autoptr(GArray) plt_entries = read_plt_entries(elf, candidates, names);
    merge_sorted(candidates, plt_entries);

    GArray *symbols = g_array_sized_new(false, false, sizeof(struct symbol), candidates->len);
    const struct symbol_candidate *all = (const struct symbol_candidate *)candidates->data;
    uint64_t covered_to = 0;
    for (size_t first = 0, next = 0; first < candidates->len; first = next) {
        while (next < candidates->len && all[next].address == all[first].address)
            next++;
        if (all[first].rank >= RANK_LABEL && all[first].address < covered_to)
            continue; /* A label inside a function is not a function. */
        covered_to = MAX(covered_to, all[first].address + all[first].size);
        add_aliases(&all[first], next - first, next < candidates->len ? all[next].address : UINT64_MAX,
                    symbols);
    }
    return symbols;
}

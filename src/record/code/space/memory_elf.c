/* memory_elf.c: linkers put the headers, the notes and the dynamic symbols in the first segment. A copy of it
 * becomes an ELF file once it has section headers, which are never loaded. */
#include "record/code/space/memory_elf.h"

#include <elf.h>
#include <unistd.h>

#include "base/bytes.h"

enum { MOST_SEGMENTS = 64, MOST_TAGS = 512, MOST_BYTES = 256 << 20 };
enum { SECTION_ALL = 1, SECTION_SYMBOLS, SECTION_STRINGS, SECTIONS };

static bool read_all(int memory_fd, uint64_t address, void *bytes, size_t size_bytes)
{
    return pread(memory_fd, bytes, size_bytes, (off_t)address) == (ssize_t)size_bytes;
}

static const Elf64_Phdr *find_segment(const Elf64_Phdr *segments, uint32_t type)
{
    for (unsigned i = 0; i < MOST_SEGMENTS; i++)
        if (segments[i].p_type == type)
            return &segments[i];
    return NULL;
}

/* glibc has added the bias to some pointers. */
static uint64_t offset_of_tag(const Elf64_Dyn *tags, int64_t tag, uint64_t address, const Elf64_Phdr *first)
{
    for (; tags->d_tag != DT_NULL; tags++)
        if (tags->d_tag == tag)
            return tags->d_un.d_ptr - (tags->d_un.d_ptr >= address ? address : first->p_vaddr);
    return UINT64_MAX;
}

/* No tag gives a table's size in every file, so it is taken to reach to the next table. */
static Elf64_Shdr describe_table(const Elf64_Dyn *tags, int64_t tag, uint64_t address,
                                 const Elf64_Phdr *first)
{
    static const int64_t tables[] = {DT_SYMTAB, DT_STRTAB,  DT_HASH, DT_GNU_HASH, DT_VERSYM,
                                     DT_VERDEF, DT_VERNEED, DT_RELA, DT_JMPREL};
    uint64_t start = MIN(offset_of_tag(tags, tag, address, first), first->p_filesz), end = first->p_filesz;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        uint64_t other = offset_of_tag(tags, tables[i], address, first);
        end = other > start ? MIN(end, other) : end;
    }
    for (; tag == DT_STRTAB && tags->d_tag != DT_NULL; tags++)
        end = tags->d_tag == DT_STRSZ ? start + MIN(end - start, tags->d_un.d_val) : end;
    if (tag == DT_STRTAB)
        return (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = start, .sh_size = end - start};
    return (Elf64_Shdr){.sh_type = SHT_DYNSYM,
                        .sh_offset = start,
                        .sh_size = end - start - (end - start) % sizeof(Elf64_Sym),
                        .sh_link = SECTION_STRINGS};
}

/* Only symbols with a size are kept, since the sections that would bound the others are unknown. */
static void move_symbols(uint8_t *table, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes; at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, table + at, sizeof symbol);
        bool is_placed = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE && symbol.st_size;
        symbol.st_shndx = is_placed ? SECTION_ALL : SHN_UNDEF;
        memcpy(table + at, &symbol, sizeof symbol);
    }
}

struct elf_file *memory_elf_open(int memory_fd, uint64_t address, const char *name)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS] = {0};
    if (!read_all(memory_fd, address, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        !read_all(memory_fd, address + header.e_phoff, segments,
                  MIN(header.e_phnum, MOST_SEGMENTS) * sizeof *segments))
        return NULL;
    const Elf64_Phdr *first = find_segment(segments, PT_LOAD), *dynamic = find_segment(segments, PT_DYNAMIC);
    if (!first || first->p_offset || first->p_filesz < sizeof header || first->p_filesz > MOST_BYTES)
        return NULL;
    Elf64_Dyn tags[MOST_TAGS + 1] = {0};
    if (dynamic)
        read_all(memory_fd, address - first->p_vaddr + dynamic->p_vaddr, tags,
                 MIN(dynamic->p_filesz, MOST_TAGS * sizeof *tags));
    const Elf64_Shdr sections[SECTIONS] = {
        [SECTION_ALL] = {.sh_type = SHT_NOBITS, .sh_flags = SHF_ALLOC, .sh_size = INT64_MAX},
        [SECTION_SYMBOLS] = describe_table(tags, DT_SYMTAB, address, first),
        [SECTION_STRINGS] = describe_table(tags, DT_STRTAB, address, first)};
    header.e_shoff = (first->p_filesz | (sizeof(uint64_t) - 1)) + 1;
    header.e_shnum = SECTIONS;
    header.e_shentsize = sizeof *sections;
    header.e_shstrndx = SHN_UNDEF;
    g_autofree uint8_t *image = g_malloc0(header.e_shoff + sizeof sections);
    if (!read_all(memory_fd, address, image, first->p_filesz))
        return NULL;
    move_symbols(image + sections[SECTION_SYMBOLS].sh_offset, sections[SECTION_SYMBOLS].sh_size);
    memcpy(image, &header, sizeof header);
    memcpy(image + header.e_shoff, sections, sizeof sections);
    return elf_file_open_memory(image, header.e_shoff + sizeof sections, name);
}

#include "symbols/kept/kept_files.h"

#include <dwarf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map64.h"
#include "symbols/elf/debug_file.h"
#include "trace/file/section.h"

/* libelf hands out pointers into a file that lies in memory. */
static bool is_aligned(Elf *elf)
{
    const Elf64_Ehdr *file = elf64_getehdr(elf);
    if (!file || (file->e_phoff | file->e_shoff) % sizeof(uint64_t))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_offset % sizeof(uint64_t))
            return false;
    }
    return true;
}

/* libdw would follow a link to a file on this machine, and unpack a section past the trace's limits. */
static bool is_self_contained(Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_flags & SHF_COMPRESSED)
            return false;
        const char *name = elf_section_name(elf, header);
        if (header->sh_type != SHT_NOBITS && (strstr(name, "debugaltlink") || strstr(name, "debug_sup")))
            return false;
        const Elf_Data *data = strstr(name, "zdebug") ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf && data->d_size >= strlen("ZLIB") &&
            memcmp(data->d_buf, "ZLIB", strlen("ZLIB")) == 0)
            return false;
    }
    return true;
}

Elf *kept_files_open(struct kept_binary *binary, enum kept_part part)
{
    elf_version(EV_CURRENT);
    struct buffer *bytes = &binary->parts[part];
    Elf *elf = bytes->size ? elf_memory((char *)bytes->bytes, bytes->size) : NULL;
    if (elf && !(is_aligned(elf) && is_self_contained(elf)))
        elf_end(g_steal_pointer(&elf));
    return elf;
}

/* -1 unless the bytes are a file that may be used. */
static int open_in_memory(struct cursor bytes)
{
    int fd = cursor_left(&bytes) ? memfd_create("furrow-dwarf", MFD_CLOEXEC) : -1;
    if (fd < 0)
        return -1;
    bool is_written = write(fd, bytes.at, cursor_left(&bytes)) == (ssize_t)cursor_left(&bytes);
    Elf *elf = is_written ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    bool is_usable = elf && is_aligned(elf) && is_self_contained(elf);
    elf_end(elf);
    if (is_usable)
        return fd;
    close(fd);
    return -1;
}

int kept_files_open_package(const struct kept_binary *binary)
{
    const struct buffer *package = &binary->parts[KEPT_PACKAGE];
    return open_in_memory(cursor_over(package->bytes, package->size));
}

static bool lies_in_a_part(const struct kept_binary *binary, const char *text)
{
    for (int i = 0; i < KEPT_PARTS; i++)
        if ((uintptr_t)text - (uintptr_t)binary->parts[i].bytes < binary->parts[i].size)
            return true;
    return false;
}

/* libdw can only be told of a .dwo file by the name in the skeleton. It looks once, and remembers what it
 * found. So for that moment the name is overwritten with one of our own. */
static bool attach_split(struct kept_binary *binary, Dwarf_Die *skeleton, struct cursor bytes)
{
    Dwarf_Attribute attribute;
    char *name = (char *)dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute)
                                              ? &attribute
                                              : dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    if (!name || !lies_in_a_part(binary, name))
        return false;
    int fd = open_in_memory(bytes);
    char saved[SECTION_SLACK_BYTES];
    memcpy(saved, name, sizeof saved);
    g_snprintf(name, sizeof saved, "/proc/self/fd/%d", fd);
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, &(Dwarf_Die){0}, NULL, NULL, NULL);
    memcpy(name, saved, sizeof saved);
    if (fd >= 0)
        close(fd);
    return true;
}

static struct cursor take_split(struct cursor *in)
{
    return cursor_take(in, cursor_number(in));
}

bool kept_files_attach_splits(struct kept_binary *binary, Dwarf *dwarf)
{
    const struct buffer *splits = &binary->parts[KEPT_SPLITS];
    struct map64 offsets = {0}; /* By id: where the file's size stands. */
    for (struct cursor in = cursor_over(splits->bytes, splits->size); cursor_left(&in) && !in.failed;) {
        uint64_t id = cursor_number(&in);
        if (!in.failed)
            *map64_at(&offsets, id) = (uint64_t)(in.at - splits->bytes);
        take_split(&in);
    }
    bool is_sound = true;
    Dwarf_Die die;
    uint8_t type = 0;
    for (Dwarf_CU *unit = NULL;
         is_sound && dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
        if (type != DW_UT_skeleton)
            continue;
        uint64_t id = 0;
        dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
        uint64_t offset = map64_get(&offsets, id);
        map64_remove(&offsets, id); /* One file must not be copied for each of many units. */
        struct cursor in = cursor_over(splits->bytes, offset ? splits->size : 0);
        cursor_take(&in, offset);
        is_sound = attach_split(binary, &die, take_split(&in));
    }
    map64_clear(&offsets);
    return is_sound;
}

static int locate(const void *key, const void *item)
{
    const struct kept_range *range = item;
    uint64_t address = *(const uint64_t *)key;
    return address < range->start ? -1 : address >= range->end;
}

size_t kept_files_code_bytes(const struct kept_binary *binary, uint64_t address, size_t size_bytes)
{
    if (!binary->is_trimmed)
        return size_bytes;
    const GArray *code = binary->code;
    const struct kept_range *range =
        code->len ? bsearch(&address, code->data, code->len, sizeof *range, locate) : NULL;
    return range ? MIN(size_bytes, range->end - address) : 0;
}

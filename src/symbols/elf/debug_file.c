/* debug_file.c: the places where distributions and `objcopy --add-gnu-debuglink` leave debug files. */
#include "symbols/elf/debug_file.h"

#include <fcntl.h>
#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"

const char *elf_section_name(Elf *elf, const Elf64_Shdr *header)
{
    size_t names = 0;
    const char *name = elf_getshdrstrndx(elf, &names) == 0 ? elf_strptr(elf, names, header->sh_name) : NULL;
    return name ? name : "";
}

static bool find_build_id(Elf_Data *notes, struct module *module)
{
    GElf_Nhdr note;
    size_t name = 0;
    size_t value = 0;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &value)) > 0;) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0 &&
            note.n_descsz <= sizeof module->build_id) {
            memcpy(module->build_id, bytes + value, note.n_descsz);
            module->build_id_bytes = note.n_descsz;
            return true;
        }
    }
    return false;
}

void debug_file_read_build_id(Elf *elf, struct module *module)
{
    module->build_id_bytes = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE)
            continue;
        Elf_Type type = segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR;
        if (find_build_id(elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, type),
                          module))
            return;
    }
    /* Go's linker leaves the note out of the segments, and a debug file's segments may be stale. */
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && header->sh_type == SHT_NOTE && find_build_id(elf_getdata(section, NULL), module))
            return;
    }
}

int debug_file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

bool debug_file_has_build_id(int fd, const struct module *module)
{
    struct module found;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    debug_file_read_build_id(elf, &found);
    elf_end(elf);
    return found.build_id_bytes == module->build_id_bytes &&
           memcmp(found.build_id, module->build_id, found.build_id_bytes) == 0;
}

static bool has_checksum(int fd, uint32_t expected)
{
    uint8_t buffer[1 << 14];
    uLong checksum = 0;
    for (ssize_t size; (size = read(fd, buffer, sizeof buffer)) > 0;)
        checksum = crc32(checksum, buffer, (uInt)size);
    return checksum == expected;
}

/* The checksum needs the whole file read, so it decides only where there is no build id. */
static int open_matching(const char *path, const struct module *module, uint32_t checksum)
{
    int fd = debug_file_open_regular(path);
    if (fd < 0 || (module->build_id_bytes ? debug_file_has_build_id(fd, module) : has_checksum(fd, checksum)))
        return fd;
    close(fd);
    return -1;
}

static int open_by_build_id(const struct module *module)
{
    if (module->build_id_bytes < 2)
        return -1;
    g_autoptr(GString) path = g_string_new(DEBUG_ROOT "/.build-id/");
    for (uint32_t i = 0; i < module->build_id_bytes; i++)
        g_string_append_printf(path, "%02x%s", module->build_id[i], i == 0 ? "/" : "");
    g_string_append(path, ".debug");
    return open_matching(path->str, module, 0);
}

/* `link` is a file name, its NUL, padding, and then the CRC-32 of that file. */
static int open_by_link(const Elf_Data *link, const struct module *module)
{
    uint32_t checksum;
    if (!link || !link->d_buf || link->d_size <= sizeof checksum)
        return -1;
    const char *name = link->d_buf;
    size_t name_bytes = link->d_size - sizeof checksum;
    if (!memchr(name, '\0', name_bytes))
        return -1;
    memcpy(&checksum, name + name_bytes, sizeof checksum);

    static const struct {
        const char *root, *subfolder;
    } places[] = {{"", ".debug"}, {DEBUG_ROOT, ""}, {"", ""}};
    g_autofree char *folder = g_path_get_dirname(module->path);
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(places[i].root, folder, places[i].subfolder, name, NULL);
        fd = open_matching(path, module, GUINT32_FROM_LE(checksum));
    }
    return fd;
}

int debug_file_open(Elf *elf, const struct module *module)
{
    int fd = open_by_build_id(module);
    for (Elf_Scn *section = NULL; fd < 0 && (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && strcmp(elf_section_name(elf, header), ".gnu_debuglink") == 0)
            fd = open_by_link(elf_getdata(section, NULL), module);
    }
    return fd;
}

int debug_file_open_shared(int owner_fd, const struct module *wanted)
{
    int fd = open_by_build_id(wanted);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", owner_fd);
    g_autofree char *owner = fd < 0 ? g_file_read_link(link, NULL) : NULL;
    if (!owner)
        return fd;
    g_autofree char *folder = g_path_get_dirname(owner);
    g_autofree char *path = g_canonicalize_filename(wanted->path, folder);
    return open_matching(path, wanted, 0);
}

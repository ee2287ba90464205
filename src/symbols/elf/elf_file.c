/* elf_file.c: files are read and not mapped, so one that shrinks meanwhile cannot raise SIGBUS. What other
 * threads may ask for is copied out of libelf when the file is opened, and never changes. */
#include "symbols/elf/elf_file.h"

#include <gelf.h>
#include <pthread.h>
#include <unistd.h>

#include "arch/arch.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/elf_symbols.h"

struct elf_file {
    struct module module;
    GArray *segments; /* The loadable GElf_Phdr. */
    GStringChunk *names;
    GArray *symbols; /* NULL until asked for. */

    Elf *elf, *debug; /* They hold the symbols' names. */
    int fd;           /* Until the symbols are read; -1 if `elf` lies in `image`. */
    char *image;
};

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

/* What libelf has read stays. */
static void release_descriptor(Elf *elf, int *fd)
{
    if (*fd < 0)
        return;
    elf_cntl(elf, ELF_C_FDDONE);
    close(*fd);
    *fd = -1;
}

static bool read_headers(struct elf_file *file)
{
    const Elf64_Ehdr *header = elf64_getehdr(file->elf);
    if (!header || !arch_of_elf_machine(header->e_machine))
        return false;
    file->module.start = UINT64_MAX;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || segment.p_memsz > UINT64_MAX - segment.p_vaddr)
            continue;
        g_array_append_val(file->segments, segment);
        file->module.start = MIN(file->module.start, segment.p_vaddr);
        file->module.end = MAX(file->module.end, segment.p_vaddr + segment.p_memsz);
    }
    file->module.start = MIN(file->module.start, file->module.end);
    debug_file_read_build_id(file->elf, &file->module);
    return true;
}

/* Takes over `image`, or `fd` if that is NULL. */
static struct elf_file *open_source(int fd, char *image, size_t image_bytes, const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);

    struct elf_file *file = g_new0(struct elf_file, 1);
    file->fd = fd;
    file->image = image;
    file->elf = image ? elf_memory(image, image_bytes) : elf_begin(fd, ELF_C_READ, NULL);
    file->module.path = g_strdup(path);
    file->segments = g_array_new(false, false, sizeof(GElf_Phdr));
    if (!read_headers(file))
        g_clear_pointer(&file, elf_file_close);
    return file;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
    return open_source(fd, NULL, 0, path);
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) &&
            g_strcmp0(elf_strptr(file->elf, names, header.sh_name), name) == 0)
            return true;
    return false;
}

struct elf_file *elf_file_open_memory(const void *bytes, size_t size_bytes, const char *path)
{
    return size_bytes ? open_source(-1, g_memdup2(bytes, size_bytes), size_bytes, path) : NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    release_descriptor(file->elf, &file->fd);
    elf_end(file->elf);
    elf_end(file->debug);
    g_free(file->image);
    g_clear_pointer(&file->symbols, g_array_unref);
    g_clear_pointer(&file->names, g_string_chunk_free);
    g_array_unref(file->segments);
    g_free((char *)file->module.path);
    g_free(file);
}

const struct module *elf_file_module(const struct elf_file *file)
{
    return &file->module;
}

bool elf_file_bias(const struct elf_file *file, uint64_t file_offset, uint64_t address, uint64_t *bias)
{
    /* Linkers that do not pad let segments share a page of the file; the executable one is meant. */
    const GElf_Phdr *found = NULL;
    for (guint i = 0; i < file->segments->len && !(found && (found->p_flags & PF_X)); i++) {
        const GElf_Phdr *segment = &g_array_index(file->segments, GElf_Phdr, i);
        uint64_t first_page = round_down_to_page(segment->p_offset);
        if (file_offset >= first_page && file_offset < segment->p_offset + segment->p_filesz)
            found = segment;
    }
    if (found)
        *bias = address - (found->p_vaddr - found->p_offset + file_offset);
    return found != NULL;
}

const struct symbol *elf_file_symbols(struct elf_file *file, size_t *count)
{
    if (!file->symbols) {
        int debug_fd = debug_file_open(file->elf, &file->module);
        file->debug = debug_fd >= 0 ? elf_begin(debug_fd, ELF_C_READ, NULL) : NULL;
        file->names = g_string_chunk_new(1 << 14);
        file->symbols = elf_symbols_read(file->elf, file->debug, file->names);
        release_descriptor(file->debug, &debug_fd);
        release_descriptor(file->elf, &file->fd);
    }
    *count = file->symbols->len;
    return (const struct symbol *)file->symbols->data;
}

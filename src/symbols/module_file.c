/* module_file.c: files are read and not mapped, so one that shrinks meanwhile cannot raise SIGBUS. This uses
 * libdw and not libdwfl, which does not check every file that it finds. */
#include "symbols/module_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "symbols/elf/debug_file.h"
#include "symbols/elf/elf_file.h"
#include "symbols/elf/go_dwarf.h"
#include "symbols/elf/identity.h"
#include "symbols/kept/kept_files.h"

static struct opened_elf open_elf(int fd)
{
    return (struct opened_elf){fd, fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL};
}

static void close_elf(struct opened_elf *file)
{
    elf_end(file->elf);
    if (file->fd >= 0)
        close(file->fd);
    *file = open_elf(-1);
}

static uint64_t first_loaded_unix_ns(struct trace *trace, uint32_t module)
{
    const struct trace_info *info = trace_info(trace);
    for (size_t i = 0; i < info->mapping_count; i++)
        if (info->mappings[i].module == module)
            return info->recording.start_unix_ns + trace_time_ns(trace, info->mappings[i].ticks);
    return info->recording.start_unix_ns;
}

static bool has_same_symbols(struct trace *trace, uint32_t module, struct elf_file *file)
{
    size_t recorded_count = 0;
    size_t count = 0;
    const struct symbol *recorded = trace_symbols(trace, module, &recorded_count);
    const struct symbol *symbols = elf_file_symbols(file, &count);
    /* A debug file that has come since adds symbols. */
    size_t matched = 0;
    for (size_t i = 0; i < count && matched < recorded_count; i++)
        matched += symbols[i].address == recorded[matched].address &&
                   g_str_equal(symbols[i].name, recorded[matched].name);
    return matched == recorded_count;
}

/* A trace of version 1 has no digests. The file must look the same, and have lain untouched since before it
 * was loaded: an edit that only moves lines changes neither code nor symbols. */
static bool is_as_recorded(struct trace *trace, uint32_t id, int fd)
{
    const struct module *module = &trace_info(trace)->modules[id];
    struct stat status;
    if (fstat(fd, &status) != 0 ||
        (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec >
            first_loaded_unix_ns(trace, id))
        return false;
    struct elf_file *file = elf_file_open(dup(fd), module->path);
    const struct module *found = file ? elf_file_module(file) : NULL;
    bool same = found && found->build_id_bytes == 0 && found->start == module->start &&
                found->end == module->end && has_same_symbols(trace, id, file);
    elf_file_close(file);
    return same;
}

bool module_file_is_current(struct trace *trace, uint32_t module)
{
    elf_version(EV_CURRENT);
    const struct module *wanted = &trace_info(trace)->modules[module];
    int fd = identity_is_known(wanted) ? identity_open(wanted) : debug_file_open_regular(wanted->path);
    if (fd < 0)
        return false;
    bool is_current =
        identity_is_known(wanted) || (!wanted->is_generated && is_as_recorded(trace, module, fd));
    close(fd);
    return is_current;
}

static bool explain_absence(const struct module *module, GError **error)
{
    if (access(module->path, R_OK) != 0)
        return error_set(error, ERROR_FILE, "its file is gone, or cannot be read");
    return error_set(error, ERROR_WRONG_KIND,
                     identity_is_known(module)
                         ? "its file has changed since the recording"
                         : "its file has no build id, and may have changed since the recording");
}

static bool open_main(struct module_file *file, const struct module *module, bool is_current, GError **error)
{
    if (module->is_generated)
        return error_set(error, ERROR_NO_DETAIL, "it is generated code");
    if (module->path[0] != '/')
        return error_set(error, ERROR_NO_DETAIL, "it is not a file");
    int fd = -1;
    if (is_current)
        fd = identity_is_known(module) ? identity_open(module) : debug_file_open_regular(module->path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0)
        file->built_unix_s = status.st_mtime;
    file->main = open_elf(fd >= 0 ? fd : debug_file_download(module, DEBUGINFOD_EXECUTABLE));
    return file->main.fd >= 0 || explain_absence(module, error);
}

static bool has_dwarf(Elf *elf)
{
    return elf_find_section(elf, ".debug_line") || elf_find_section(elf, ".zdebug_line");
}

static void list_code(Elf *elf, GArray *code)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || !(header->sh_flags & SHF_EXECINSTR))
            continue;
        struct code_section item = {{header->sh_addr, header->sh_addr + header->sh_size, 0},
                                    section,
                                    strstr(elf_section_name(elf, header), "plt")};
        g_array_append_val(code, item);
    }
    spans_sort(code);
}

/* dwz moves what several files have in common to another. libdw would open that without checking its build.
 */
static bool open_alternate(struct module_file *file, int owner_fd, bool may_download, GError **error)
{
    struct module wanted = {0};
    const void *build_id = NULL;
    ssize_t size_bytes = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &wanted.path, &build_id);
    if (size_bytes == 0)
        return true;
    if (size_bytes > 0 && (size_t)size_bytes <= sizeof wanted.build_id) {
        wanted.build_id_bytes = (uint32_t)size_bytes;
        memcpy(wanted.build_id, build_id, wanted.build_id_bytes);
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", owner_fd);
        g_autofree char *owner =
            owner_fd == file->main.fd ? g_strdup(file->path) : g_file_read_link(link, NULL);
        int fd = debug_file_open_shared(owner, &wanted);
        file->shared =
            open_elf(fd < 0 && may_download ? debug_file_download(&wanted, DEBUGINFOD_DEBUG_FILE) : fd);
        file->alternate = dwarf_begin_elf(file->shared.elf, DWARF_C_READ, NULL);
    }
    if (!file->shared.elf)
        return error_set(
            error, ERROR_FILE,
            "the file with the shared part of its debug information (.gnu_debugaltlink) is missing");
    dwarf_setalt(file->dwarf, file->alternate); /* libdw refuses one with only strings; lines do without. */
    return true;
}

static bool open_dwarf(struct module_file *file, const struct opened_elf *source, bool may_download,
                       GError **error)
{
    file->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    if (!file->dwarf || dwarf_get_units(file->dwarf, NULL, &unit, NULL, NULL, NULL, NULL) != 0)
        return error_set(error, ERROR_DAMAGED,
                         "its debug information is damaged, or in a form that libdw cannot read");
    return open_alternate(file, source->fd, may_download, error);
}

static void explain_no_dwarf(struct module_file *file, const struct opened_elf *source)
{
    const char *cause = "it is stripped";
    if (!file->debug.elf && elf_find_section(file->main.elf, ".gnu_debuglink"))
        cause = "its separate debug file is not installed, or is from another build";
    else if (elf_find_section(source->elf, ".symtab"))
        cause = module_file_lack_of_lines(file);
    error_set(&file->dwarf_error, ERROR_NO_DETAIL, "%s", cause);
}

static struct module_file *module_file_new(const struct module *module)
{
    elf_version(EV_CURRENT);
    struct module_file *file = g_new0(struct module_file, 1);
    file->path = g_strdup(module->path);
    file->main = file->debug = file->shared = open_elf(-1);
    file->code = g_array_new(false, false, sizeof(struct code_section));
    return file;
}

static void find_code(struct module_file *file)
{
    Elf *elf = file->main.elf ? file->main.elf : file->debug.elf;
    const Elf64_Ehdr *header = elf64_getehdr(elf);
    file->arch = header ? arch_of_elf_machine(header->e_machine) : NULL;
    if (file->arch)
        list_code(elf, file->code);
}

static struct module_file *read_files(struct module_file *file, bool may_download)
{
    find_code(file);
    const struct opened_elf *source = file->debug.elf ? &file->debug : &file->main;
    if (has_dwarf(source->elf)) {
        g_clear_error(&file->dwarf_error); /* A separate debug file does without the main one. */
        if (!open_dwarf(file, source, may_download, &file->dwarf_error))
            dwarf_end(g_steal_pointer(&file->dwarf));
    } else if (!file->dwarf_error) {
        explain_no_dwarf(file, source);
    }
    return file;
}

static void find_debug_file(struct module_file *file, const struct module *module)
{
    int fd = debug_file_open(file->main.elf, module);
    file->debug = open_elf(fd >= 0 ? fd : debug_file_download(module, DEBUGINFOD_DEBUG_FILE));
    size_t size_bytes = 0;
    if (!file->debug.elf && (file->debug_image = go_dwarf_make(file->main.elf, &size_bytes)))
        file->debug.elf = elf_memory(file->debug_image, size_bytes);
}

struct module_file *module_file_open(const struct module *module, bool is_current)
{
    struct module_file *file = module_file_new(module);
    open_main(file, module, is_current, &file->dwarf_error);
    if (!has_dwarf(file->main.elf))
        find_debug_file(file, module);
    return read_files(file, true);
}

static bool open_kept_dwarf(struct module_file *file)
{
    file->dwarf = dwarf_begin_elf(file->debug.elf ? file->debug.elf : file->main.elf, DWARF_C_READ, NULL);
    if (!file->dwarf)
        return false;
    file->alternate = dwarf_begin_elf(file->shared.elf, DWARF_C_READ, NULL);
    dwarf_setalt(file->dwarf, file->alternate);
    if (!kept_files_attach_splits(file->kept, file->dwarf))
        dwarf_end(g_steal_pointer(&file->dwarf));
    return file->dwarf != NULL;
}

struct module_file *module_file_open_kept(const struct module *module, struct cursor body)
{
    struct module_file *file = module_file_new(module);
    file->kept = kept_binary_decode(body);
    if (file->kept) {
        file->built_unix_s = file->kept->built_unix_s;
        file->main.elf = kept_files_open(file->kept, KEPT_MAIN);
        file->debug.elf = kept_files_open(file->kept, KEPT_DEBUG);
        file->shared.elf = kept_files_open(file->kept, KEPT_SHARED);
        find_code(file);
    }
    if (file->arch && file->kept->dwarf_error)
        file->dwarf_error = g_error_copy(file->kept->dwarf_error);
    else if (!file->arch || !open_kept_dwarf(file))
        error_set(&file->dwarf_error, ERROR_DAMAGED, "the trace's copy of its file is damaged");
    return file;
}

struct module_file *module_file_of_trace(struct trace *trace, uint32_t module)
{
    const struct module *identity = &trace_info(trace)->modules[module];
    struct cursor body;
    if (trace_kept(trace, module, KEPT_BINARY, &body)) {
        struct module_file *file = module_file_open_kept(identity, body);
        if (file->dwarf || (file->arch && file->kept->dwarf_error))
            return file;
        module_file_close(file);
        trace_damage_kept(trace, module, KEPT_BINARY);
    }
    struct module_file *file = module_file_open(identity, module_file_is_current(trace, module));
    if (trace_info(trace)->is_anonymous) {
        g_clear_error(&file->dwarf_error);
        error_set(&file->dwarf_error, ERROR_NO_DETAIL, "the trace is anonymous");
    }
    return file;
}

/* As gdb does, it looks beside the program, and beside its debug file. */
int module_file_open_package(const struct module_file *file)
{
    if (file->kept)
        return kept_files_open_package(file->kept);
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->debug.fd);
    g_autofree char *debug_path = g_file_read_link(link, NULL);
    const char *const owners[] = {file->path, debug_path, NULL};
    for (size_t i = 0; owners[i]; i++) {
        g_autofree char *path = g_strconcat(owners[i], ".dwp", NULL);
        struct opened_elf package = open_elf(debug_file_open_regular(path));
        int fd = elf_find_section(package.elf, ".debug_cu_index") ? dup(package.fd) : -1;
        close_elf(&package);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

struct module_file *module_file_open_own(const struct module *module, int fd)
{
    struct module_file *file = module_file_new(module);
    file->main = open_elf(fd);
    if (!has_dwarf(file->main.elf))
        file->debug = open_elf(debug_file_open_beside(file->main.elf, module));
    return read_files(file, false);
}

static bool section_mentions(Elf *elf, const char *section, const char *text)
{
    const Elf_Data *data = elf_getdata(elf_find_section(elf, section), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

const char *module_file_lack_of_lines(const struct module_file *file)
{
    Elf *elf = file->main.elf ? file->main.elf : file->debug.elf;
    if (elf_find_section(elf, ".go.buildinfo") || elf_find_section(elf, ".note.go.buildid"))
        return "it was linked with -ldflags=-w";
    if (section_mentions(elf, ".comment", "rustc version") ||
        section_mentions(elf, ".strtab", "rust_begin_unwind"))
        return "it was built without debug = true in Cargo's profile, or rustc's -C debuginfo=2";
    return "it was built without -g";
}

void module_file_close(struct module_file *file)
{
    if (!file)
        return;
    g_clear_error(&file->dwarf_error);
    dwarf_end(file->dwarf);
    dwarf_end(file->alternate);
    close_elf(&file->main);
    close_elf(&file->debug);
    close_elf(&file->shared);
    g_free(file->debug_image);
    kept_binary_free(file->kept);
    g_array_unref(file->code);
    g_free(file->path);
    g_free(file);
}

bool module_file_holds_code(const struct module_file *file, uint64_t address)
{
    return spans_find(file->code, address) != NULL;
}

uint64_t module_file_code_bytes(const struct module_file *file)
{
    uint64_t size_bytes = 0;
    for (guint i = 0; i < file->code->len; i++) {
        const struct span *span = &g_array_index(file->code, struct code_section, i).span;
        size_bytes += span->end - span->start;
    }
    return size_bytes;
}

const uint8_t *module_file_code(const struct module_file *file, uint64_t address, size_t *size_bytes)
{
    const struct code_section *code = spans_find(file->code, address);
    const Elf_Data *data = code ? elf_getdata(code->section, NULL) : NULL;
    *size_bytes = 0;
    if (!data || !data->d_buf || address - code->span.start >= data->d_size)
        return NULL;
    *size_bytes = data->d_size - (address - code->span.start);
    if (file->kept)
        *size_bytes = kept_files_code_bytes(file->kept, address, *size_bytes);
    return *size_bytes ? (const uint8_t *)data->d_buf + (address - code->span.start) : NULL;
}

/* As compilers write it, an entry starts with the 32-bit distance from there to its function. */
void module_file_unwind_starts(const struct module_file *file, GArray *addresses)
{
    if (file->kept && file->kept->is_trimmed) {
        g_array_append_vals(addresses, file->kept->unwind_starts->data, file->kept->unwind_starts->len);
        return;
    }
    Elf_Scn *section = elf_find_section(file->main.elf, ".eh_frame");
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !data->d_buf)
        return;
    const unsigned char *identity = elf64_getehdr(file->main.elf)->e_ident;
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0; dwarf_next_cfi(identity, data, true, at, &at, &entry) == 0;) {
        if (dwarf_cfi_cie_p(&entry) || entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof(int32_t))
            continue;
        int64_t offset = entry.fde.start - (const uint8_t *)data->d_buf + (int32_t)load_u32(entry.fde.start);
        uint64_t address = elf64_getshdr(section)->sh_addr + (uint64_t)offset;
        g_array_append_val(addresses, address);
    }
}

/* modules.c: a file is known by its path and its build. To save reading that at every exec, the answer is
 * kept by the file's status. That includes the time of its last change, which no program can set; but changes
 * in quick succession may share one time, so the status of a file that has just changed is not kept. */
#include "record/code/space/modules.h"

#include "guest/abi/file_key.h"
#include "output/path.h"
#include "record/code/space/mapped_file.h"
#include "record/code/space/memory_elf.h"
#include "symbols/elf/held_files.h"
#include "symbols/elf/identity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { TRANSLATIONS_BUDGET_BYTES = 192 << 20, COPIES_BUDGET_BYTES = 1 << 30, SETTLING_S = 3 };

struct modules {
    struct writer *writer;
    struct hooks *hooks;
    struct cache_folder *folder;
    struct summarizer *summarizer;
    _Atomic int64_t budget_bytes; /* What is left for the translations of all files. */
    GMutex lock;
    int64_t start_unix_s, copied_bytes;
    GHashTable *files;    /* Of struct known_file, by path and build. */
    GHashTable *statuses; /* Of the same, by path and status. */
    GHashTable *segments; /* Of struct file_translations, by module and range. */
};

static void known_file_free(void *pointer)
{
    module_symbols_clear(&((struct known_file *)pointer)->symbols);
    elf_file_close(((struct known_file *)pointer)->elf);
    g_free(pointer);
}

struct modules *modules_new(struct writer *writer, struct hooks *hooks, struct cache_folder *folder)
{
    struct modules *modules = g_new0(struct modules, 1);
    modules->writer = writer;
    modules->hooks = hooks;
    modules->folder = folder;
    modules->summarizer = summarizer_new(writer);
    modules->budget_bytes = TRANSLATIONS_BUDGET_BYTES;
    modules->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_file_free);
    modules->start_unix_s = time(NULL);
    modules->statuses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    modules->segments =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)file_translations_free);
    g_mutex_init(&modules->lock);
    return modules;
}

void modules_finish(struct modules *modules)
{
    g_clear_pointer(&modules->summarizer, summarizer_free);
}

void modules_store(struct modules *modules)
{
    GHashTableIter all;
    void *file;
    for (g_hash_table_iter_init(&all, modules->files); g_hash_table_iter_next(&all, NULL, &file);)
        module_symbols_store(&((struct known_file *)file)->symbols, modules->folder);
}

void modules_free(struct modules *modules)
{
    modules_finish(modules);
    g_hash_table_destroy(modules->files);
    g_hash_table_destroy(modules->statuses);
    g_hash_table_destroy(modules->segments);
    g_mutex_clear(&modules->lock);
    g_free(modules);
}

/* Returns a descriptor, or -1. */
static int copy_file(int fd, const struct stat *status)
{
    int copy_fd = path_open_temporary(NULL);
    off_t offset = 0;
    while (copy_fd >= 0 && offset < status->st_size) {
        if (sendfile(copy_fd, fd, &offset, (size_t)(status->st_size - offset)) <= 0) {
            close(copy_fd);
            return -1;
        }
    }
    futimens(copy_fd, (struct timespec[]){status->st_atim, status->st_mtim});
    return copy_fd;
}

/* What the command itself has written it may well overwrite, so the reader gets a copy of that. */
static void pass_to_reader(struct modules *modules, const struct module *module, int fd)
{
    struct stat status;
    if (held_files_socket() < 0 || fstat(fd, &status) != 0)
        return;
    bool is_fresh = status.st_ctime >= modules->start_unix_s &&
                    status.st_size < COPIES_BUDGET_BYTES - modules->copied_bytes;
    int copy_fd = is_fresh ? copy_file(fd, &status) : -1;
    held_files_send(module, copy_fd >= 0 ? copy_fd : fd);
    if (copy_fd < 0)
        return;
    modules->copied_bytes += status.st_size;
    close(copy_fd);
}

/* The program stands still while a debug file is downloaded. That is right only if an option names a
 * function, or if a verb is about to show the names in a program of the user's own. */
static bool is_worth_waiting_for(const struct modules *modules, const struct module *module)
{
    return hooks_name_functions(modules->hooks) ||
           (held_files_socket() >= 0 && summarizer_wants(module->path, false));
}

/* `fd` is the file's, or -1 if it lies in memory. */
static void add_to_trace(struct modules *modules, struct known_file *file, int fd)
{
    const struct module *module = elf_file_module(file->elf);
    pass_to_reader(modules, module, fd);
    bool has_dwarf =
        elf_file_has_section(file->elf, ".debug_info") || elf_file_has_section(file->elf, ".zdebug_info");
    if (is_worth_waiting_for(modules, module))
        elf_file_allow_download(file->elf);
    module_symbols_read(&file->symbols, file->elf, modules->folder);
    const struct symbol *symbols = file->symbols.all;
    size_t count = file->symbols.count;
    file->id = writer_add_module(modules->writer, module);
    writer_add_encoded_symbols(modules->writer, file->id, &file->symbols.body, file->symbols.count_in_body);
    if (!file->symbols.key)
        buffer_free(&file->symbols.body);
    file->hooks = hooks_add_module(modules->hooks, file->id, module, symbols, count, module->is_stripped);
    if (fd >= 0 && summarizer_wants(module->path, has_dwarf))
        file->summarized = summarizer_add_file(modules->summarizer, file->id, module, symbols, count,
                                               fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* Takes over `elf`. A stripped copy has the same build id, but another size. */
static const struct known_file *add_file(struct modules *modules, struct elf_file *elf, int fd,
                                         int64_t size_bytes)
{
    static const struct known_file no_elf = {.id = NO_MODULE};
    if (!elf)
        return &no_elf;
    g_autofree char *identity = identity_text(elf_file_module(elf));
    g_autofree char *key =
        g_strdup_printf("%s %" PRIx64 " %s", identity, size_bytes, elf_file_module(elf)->path);
    struct known_file *file = g_hash_table_lookup(modules->files, key);
    if (file) {
        elf_file_close(elf);
        return file;
    }
    file = g_new(struct known_file, 1);
    *file = (struct known_file){.elf = elf};
    g_hash_table_insert(modules->files, g_steal_pointer(&key), file);
    add_to_trace(modules, file, fd);
    return file;
}

static char *status_key(const struct stat *status, const char *name)
{
    return g_strdup_printf("%lx %lx %lx %lx.%lx %s", status->st_dev, status->st_ino, status->st_size,
                           status->st_ctim.tv_sec, status->st_ctim.tv_nsec, name);
}

static const struct known_file *look_up_file(struct modules *modules, const struct mapped_file *mapped)
{
    const struct stat *status = &mapped->status;
    g_autofree char *key = status_key(status, mapped->name);
    const struct known_file *file = g_hash_table_lookup(modules->statuses, key);
    int fd = file ? -1 : open(mapped->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return file;
    bool is_settled = status->st_ctime + SETTLING_S <= time(NULL);
    file = add_file(modules, elf_file_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), mapped->name), fd, status->st_size);
    close(fd);
    if (is_settled)
        g_hash_table_insert(modules->statuses, g_steal_pointer(&key), (void *)file);
    return file;
}

/* The supervisor's own is the same. */
static const struct known_file *look_up_vdso(struct modules *modules, const struct area *area)
{
    const struct known_file *file = g_hash_table_lookup(modules->statuses, area->name);
    if (file)
        return file;
    const void *bytes = (const void *)getauxval(AT_SYSINFO_EHDR);
    file = add_file(modules, elf_file_open_memory(bytes, area->end - area->start, area->name), -1, 0);
    g_hash_table_insert(modules->statuses, g_strdup(area->name), (void *)file);
    return file;
}

/* A file that has been met before mostly still lies at its name, which is much quicker to reach than /proc.
 */
static struct found_file find_again(struct modules *modules, const struct area *area)
{
    struct stat status;
    if (area->name[0] != '/' || stat(area->name, &status) != 0 || status.st_ino != area->inode ||
        ((uint64_t)major(status.st_dev) << 32 | minor(status.st_dev)) != area->device)
        return (struct found_file){0};
    g_autofree char *key = status_key(&status, area->name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
    return (struct found_file){g_hash_table_lookup(modules->statuses, key), file_key(&status)};
}

struct found_file modules_find(struct modules *modules, pid_t tid, const struct area *area)
{
    struct found_file known = find_again(modules, area);
    if (known.file)
        return known;
    struct mapped_file mapped = area->name[0] == '/' ? mapped_file_find(tid, area) : (struct mapped_file){0};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
    struct found_file found = {.file_key = FILE_UNKNOWN};
    if (mapped.path)
        found = (struct found_file){look_up_file(modules, &mapped), file_key(&mapped.status)};
    else if (strcmp(area->name, "[vdso]") == 0)
        found.file = look_up_vdso(modules, area);
    mapped_file_clear(&mapped);
    return found;
}

/* The lowest of the adjoining areas that map the file from its start. */
static const struct area *find_header(const struct areas *areas, const struct area *area)
{
    const struct area *header = NULL;
    for (guint i = (guint)(area - (const struct area *)areas->list->data) + 1; i-- > 0;) {
        const struct area *other = &g_array_index(areas->list, struct area, i);
        if (!areas_share_file(other, area) || (header && other->file_offset))
            break;
        header = other->file_offset ? NULL : other;
    }
    return header;
}

/* Memory has no digest, so the inode stands in for the size, and tells files of one name apart. */
struct found_file modules_find_in_memory(struct modules *modules, const struct process_view *view,
                                         const struct area *area)
{
    const struct area *header = area->shared ? NULL : find_header(view->areas, area);
    if (!header)
        return (struct found_file){0};
    struct mapped_file mapped = mapped_file_find(view->tid, area);
    struct elf_file *elf = memory_elf_open(view->memory_fd, header->start, mapped.name);
    mapped_file_clear(&mapped);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
    return (struct found_file){add_file(modules, elf, -1, (int64_t)~area->inode), FILE_IRREGULAR};
}

static void look_up_segment(struct modules *modules, const struct area *area, struct placed_module *module)
{
    g_autofree char *key = g_strdup_printf("%x %" PRIx64 " %" PRIx64, module->id, area->start - module->bias,
                                           area->end - area->start);
    module->segment = module->translations = g_hash_table_lookup(modules->segments, key);
    if (module->segment)
        return;
    struct file_translations *added = file_translations_new(&modules->budget_bytes);
    g_hash_table_insert(modules->segments, g_steal_pointer(&key), added);
    module->segment = added;
}

struct placed_module modules_place(struct modules *modules, const struct found_file *found, uint64_t bias,
                                   const struct area *area)
{
    struct placed_module module = {.id = found->file->id,
                                   .bias = bias,
                                   .file_key = area ? found->file_key : FILE_IRREGULAR,
                                   .hooks = found->file->hooks,
                                   .summarized = found->file->summarized};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
    if (module.file_key != FILE_IRREGULAR && !module_hooks_may_change(module.hooks))
        look_up_segment(modules, area, &module);
    return module;
}

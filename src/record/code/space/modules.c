#include "record/code/space/modules.h"

#include "guest/abi/file_key.h"
#include "symbols/elf/elf_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRANSLATIONS_BUDGET_BYTES = 192 << 20 };

struct known_file {
    struct elf_file *elf; /* NULL if it is not one. */
    uint32_t id;
    struct module_hooks *hooks;
};

struct modules {
    struct writer *writer;
    struct hooks *hooks;
    _Atomic int64_t budget_bytes; /* What is left for the translations of all files. */
    GMutex lock;
    GHashTable *files;    /* Of struct known_file, by device, inode and time. */
    GHashTable *segments; /* Of struct file_translations, by module and range. */
};

static void known_file_free(void *pointer)
{
    elf_file_close(((struct known_file *)pointer)->elf);
    g_free(pointer);
}

struct modules *modules_new(struct writer *writer, struct hooks *hooks)
{
    struct modules *modules = g_new0(struct modules, 1);
    modules->writer = writer;
    modules->hooks = hooks;
    modules->budget_bytes = TRANSLATIONS_BUDGET_BYTES;
    modules->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_file_free);
    modules->segments =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)file_translations_free);
    g_mutex_init(&modules->lock);
    return modules;
}

void modules_free(struct modules *modules)
{
    g_hash_table_destroy(modules->files);
    g_hash_table_destroy(modules->segments);
    g_mutex_clear(&modules->lock);
    g_free(modules);
}

/* A path that leads to the mapped file, also if it has been deleted or lies in a container. The path in
 * map_files needs privileges. */
static char *find_file(pid_t tid, const struct area *area, struct stat *status)
{
    g_autofree char *exe = procfs_exe(tid);
    char *paths[] = {g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, area->start, area->end),
                     strcmp(exe, area->name) == 0 ? g_strdup_printf("/proc/%d/exe", tid)
                                                  : g_strdup_printf("/proc/%d/root%s", tid, area->name),
                     g_strdup(area->name)};
    char *found = NULL;
    for (unsigned i = 0; i < G_N_ELEMENTS(paths); i++) {
        if (!found && stat(paths[i], status) == 0 && S_ISREG(status->st_mode))
            found = paths[i];
        else
            g_free(paths[i]);
    }
    return found;
}

static struct known_file *add_file(struct modules *modules, const char *key, struct elf_file *elf)
{
    struct known_file *file = g_new(struct known_file, 1);
    *file = (struct known_file){.elf = elf, .id = NO_MODULE};
    g_hash_table_insert(modules->files, g_strdup(key), file);
    if (!elf)
        return file;
    bool is_stripped = !elf_file_has_section(elf, ".symtab");
    size_t count = 0;
    const struct symbol *symbols = elf_file_symbols(elf, &count);
    file->id = writer_add_module(modules->writer, elf_file_module(elf));
    writer_add_symbols(modules->writer, file->id, symbols, count);
    file->hooks =
        hooks_add_module(modules->hooks, file->id, elf_file_module(elf), symbols, count, is_stripped);
    return file;
}

static const struct known_file *look_up_file(struct modules *modules, pid_t tid, const struct area *area,
                                             uint64_t *key_of_file)
{
    const struct known_file *file;
    if (strcmp(area->name, "[vdso]") == 0) { /* The supervisor's own is the same. */
        file = g_hash_table_lookup(modules->files, area->name);
        return file ? file
                    : add_file(modules, area->name,
                               elf_file_open_memory((const void *)getauxval(AT_SYSINFO_EHDR),
                                                    area->end - area->start, area->name));
    }
    struct stat status;
    g_autofree char *path = area->name[0] == '/' ? find_file(tid, area, &status) : NULL;
    if (!path)
        return NULL;
    *key_of_file = file_key(&status);
    g_autofree char *key = g_strdup_printf("%lx %lx %lx.%lx", status.st_dev, status.st_ino,
                                           status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    file = g_hash_table_lookup(modules->files, key);
    int fd = file ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? file : add_file(modules, key, elf_file_open(fd, area->name));
}

static void look_up_segment(struct modules *modules, const struct area *area, struct placed_module *module)
{
    g_autofree char *key =
        g_strdup_printf("%x %" PRIx64 " %" PRIx64, module->id, area->file_offset, area->end - area->start);
    module->segment = module->translations = g_hash_table_lookup(modules->segments, key);
    if (module->segment)
        return;
    struct file_translations *added = file_translations_new(&modules->budget_bytes);
    g_hash_table_insert(modules->segments, g_steal_pointer(&key), added);
    module->segment = added;
}

bool modules_identify(struct modules *modules, pid_t tid, const struct area *area, struct placed_module *out)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&modules->lock);
    uint64_t key = FILE_UNKNOWN;
    const struct known_file *file = look_up_file(modules, tid, area, &key);
    if (!file || !file->elf || !elf_file_bias(file->elf, area->file_offset, area->start, &out->bias))
        return false;
    *out = (struct placed_module){.id = file->id, .bias = out->bias, .file_key = key, .hooks = file->hooks};
    if (!module_hooks_may_change(file->hooks))
        look_up_segment(modules, area, out);
    return true;
}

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

enum { STOCK_BUDGET_BYTES = 192 << 20 };

struct known_file {
    struct elf_file *elf; /* NULL if it is not one. */
    uint32_t id;
    struct module_hooks *hooks;
};

struct modules {
    struct writer *writer;
    struct hooks *hooks;
    _Atomic int64_t stock_budget_bytes;
    GMutex lock;
    GHashTable *files;  /* Of struct known_file, by device, inode and time. */
    GHashTable *stocks; /* By module and range. */
};

struct stock {
    struct modules *modules;
    GMutex lock;
    GHashTable *translations; /* By offset and features. */
};

static void known_file_free(void *pointer)
{
    elf_file_close(((struct known_file *)pointer)->elf);
    g_free(pointer);
}

static void stock_free(void *pointer)
{
    struct stock *stock = pointer;
    g_hash_table_destroy(stock->translations);
    g_mutex_clear(&stock->lock);
    g_free(stock);
}

struct modules *modules_new(struct writer *writer, struct hooks *hooks)
{
    struct modules *modules = g_new0(struct modules, 1);
    modules->writer = writer;
    modules->hooks = hooks;
    modules->stock_budget_bytes = STOCK_BUDGET_BYTES;
    modules->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_file_free);
    modules->stocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stock_free);
    g_mutex_init(&modules->lock);
    return modules;
}

void modules_free(struct modules *modules)
{
    g_hash_table_destroy(modules->files);
    g_hash_table_destroy(modules->stocks);
    g_mutex_clear(&modules->lock);
    g_free(modules);
}

/* A path that leads to the mapped file, also if it has been deleted or lies in a container. The first kind
 * needs privileges. */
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
    if (strcmp(area->name, "[vdso]") == 0) { /* Ours is the same. */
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

static void look_up_stock(struct modules *modules, const struct area *area, struct placed_module *module)
{
    char *key =
        g_strdup_printf("%x %" PRIx64 " %" PRIx64, module->id, area->file_offset, area->end - area->start);
    module->segment = module->stock = g_hash_table_lookup(modules->stocks, key);
    if (module->stock) {
        g_free(key);
        return;
    }
    struct stock *stock = g_new0(struct stock, 1);
    stock->modules = modules;
    stock->translations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_mutex_init(&stock->lock);
    g_hash_table_insert(modules->stocks, key, stock);
    module->segment = stock;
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
        look_up_stock(modules, area, out);
    return true;
}

static void *stock_key(uint64_t offset, unsigned variant)
{
    return GSIZE_TO_POINTER(offset * STOCK_VARIANTS + variant);
}

const struct translation *stock_find(struct stock *stock, uint64_t offset, unsigned variant)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stock->lock);
    return g_hash_table_lookup(stock->translations, stock_key(offset, variant));
}

const struct translation *stock_add(struct stock *stock, uint64_t offset, unsigned variant,
                                    const struct translation *translation)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stock->lock);
    void *key = stock_key(offset, variant);
    if (stock->modules->stock_budget_bytes < 0 || g_hash_table_contains(stock->translations, key))
        return NULL;
    struct translation *copy = translation_clone(translation);
    stock->modules->stock_budget_bytes -= (int64_t)translation_size_bytes(translation);
    g_hash_table_insert(stock->translations, key, copy);
    return copy;
}
